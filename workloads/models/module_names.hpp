// The names that a checkpoint gives its weight matrices, against which its quantisation patterns are written.
#pragma once

#include "workloads/models/family.hpp"
#include "workloads/models/model.hpp"

namespace tilesim {

struct StoredMatrix {
  Matrix matrix;
  Count layer;  // one past the last for a multi-token-prediction layer
  // Each is the same matrix, as some release or multimodal wrapper calls it.
  std::vector<std::string> names;
};

// Several may be one Matrix of one layer, as experts are. Without `every_expert`, the first stands for all.
void for_each_matrix(const Model& model, const ModelFamily& family, bool every_expert,
                     const std::function<void(const StoredMatrix&)>& visit);

}  // namespace tilesim
