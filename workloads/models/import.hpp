// From a Hugging Face config to a model.
#pragma once

#include "workloads/models/config.hpp"
#include "workloads/models/model.hpp"

namespace tilesim {

// Complaints start with the config's key.
Model import_config(const Config& config);

// Reads a `quantization_config`, or the `quantization` table of Model Optimizer's hf_quant_config.json, into
// a model whose layers are known.
void import_quantization(const Config& quantization, Model& model);

}  // namespace tilesim
