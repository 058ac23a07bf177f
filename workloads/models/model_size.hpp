// A model's parameters and KV cache, counted from the tensors of its graph.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "workloads/models/model.hpp"

namespace tilesim {

struct ModelSize {
  double parameters = 0;
  double active_parameters = 0;                       // without the experts that a token passes over
  std::vector<std::pair<std::string, double>> parts;  // those that the model has; they sum to `parameters`
  Bytes kv_bytes_per_token;                           // at 16 bits, over all layers, with no window
  Bytes state_bytes_per_sequence;                     // that recurrent layers keep, whatever the length
  double vision_parameters = 0;                       // which are not among the others
};

ModelSize model_size(const Model& model);

}  // namespace tilesim
