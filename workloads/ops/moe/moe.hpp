// The routed experts of a mixture.
#pragma once

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

enum class Routing { uniform, balanced, skewed, typical };
constexpr auto names_of(Routing /*unused*/) { return names("uniform", "balanced", "skewed", "typical"); }

// The routed experts, from the router's scores to the weighted sum. Reads its input, the gate-and-up weights
// and the down weights. The device holds experts / ep of them, and gets that share of the token-expert pairs.
struct Moe {
  Count tokens = 0;
  Count hidden = 0;
  Count intermediate = 0;  // of one expert, on this device
  Count experts = 0;
  Count top_k = 0;
  Count ep = 1;
  Routing routing = Routing::uniform;
  DType dtype = DType::bf16;
  DType weight_dtype = DType::bf16;
  bool gated = true;
  // These matter only to the tokens' exchange.
  Count groups = 1;  // a token's experts lie in `top_groups` of so many
  Count top_groups = 1;
  bool decoding = false;

  Count up_matrices() const { return gated ? 2 : 1; }
};
const OpType& type_of(const Moe& shape);

}  // namespace tilesim
