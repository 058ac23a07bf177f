// Tokens travel to the devices of the experts that they chose, and the results come back and are summed.
#pragma once

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

enum class Leg { dispatch, combine };
constexpr auto names_of(Leg /*unused*/) { return names("dispatch", "combine"); }

enum class ExchangeForm {
  automatic,
  low_latency,  // a copy for each chosen expert, straight to its device
  bulk,         // a copy for each node over the network, and then one for each device
  all_to_all,   // a copy for each chosen expert, by the library's collective
};
constexpr auto names_of(ExchangeForm /*unused*/) {
  return names("auto", "low_latency", "bulk", "all_to_all");
}

// Ranks 0 to `world` - 1 fall into groups of `devices` neighbours, and each device sends its own `tokens`.
struct Exchange {
  Leg leg = Leg::dispatch;
  ExchangeForm form = ExchangeForm::automatic;
  Count devices = 0;
  Count world = 0;
  Count tokens = 0;
  Count hidden = 0;
  Count experts = 0;
  Count top_k = 0;
  Count groups = 1;  // a token's experts lie in `top_groups` of so many
  Count top_groups = 1;
  Count comm_cores = 0;       // of the bulk form; 0 for the stack's
  double imbalance = 1;       // the busiest device's share of the copies, over an even one
  DType dtype = DType::bf16;  // of what travels
  bool decoding = false;      // its step is replayed as a graph, which cannot wait for the bulk form's counts
};
const OpType& type_of(const Exchange& shape);

// How many of `places` equal places a token's experts lie in, on average.
double places_chosen(const Exchange& shape, Count places);

Communication time_exchange(const Exchange& shape, const Device& device, const Stack& stack);

}  // namespace tilesim
