// Attention as a cuDNN operation graph.
#pragma once

#include "gpu/cudnn_graph.hpp"

namespace tilesim::probe {

// Needs no GPU: cuDNN checks each tensor and operation on the host.
void add_attention(CudnnGraph& graph, const AttentionArgs& args);

}  // namespace tilesim::probe
