// From a Hugging Face config to a model.
#pragma once

#include "workloads/models/config.hpp"
#include "workloads/models/family.hpp"
#include "workloads/models/model.hpp"

namespace tilesim {

// Complaints start with the config's key.
Model import_config(const Config& config);

// Reads a `quantization_config`, or the `quantization` table of Model Optimizer's hf_quant_config.json, into
// a model whose layers are known.
void import_quantization(const Config& quantization, const ModelFamily& family, Model& model);

// Reads the vision tower of a whole config, and notes any tower that is not modelled.
void import_vision(const Config& file, Model& model);

}  // namespace tilesim
