// The optional libraries that the build did not find. Planning sees the empty version and skips their rows.
#include "gpu/libraries.hpp"

namespace tilesim::probe {

#ifndef TILESIM_HAS_CUDNN
std::function<Launch(const AttentionArgs&)> cudnn_attention() { return nullptr; }
int cudnn_version() { return 0; }
#endif

#ifndef TILESIM_HAS_NCCL
CollectiveRunner nccl_collectives(const Device&) { return nullptr; }
std::string nccl_version() { return ""; }
#endif

}  // namespace tilesim::probe
