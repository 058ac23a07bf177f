// What an engine does around a model's kernels.
#pragma once

#include "support/fields.hpp"

namespace tilesim {

// What runs while a collective does.
enum class Overlap {
  none,
  independent,  // kernels that do not need its result, such as a shared expert's
  two_batch,    // those, and the other half of the batch
};
constexpr auto names_of(Overlap /*unused*/) { return names("none", "independent", "two_batch"); }

struct Serving {
  Seconds sequence_host;
  Overlap overlap = Overlap::none;
  // Round figures. vLLM's start-up logs show 0.4 to 3 GiB for its graphs, and engines leave a tenth free.
  Bytes runtime_memory{0x1p30};
  Bytes graph_memory{0x1p30};
  Bytes collective_memory{0x1p29};
  double most_reserved = 0.1;
  Count prefill_tokens = 8192;
  bool chunked_prefill = true;
};

inline void add_fields(Fields& fields, Serving& serving) {
  fields.add("launch.sequence_host", serving.sequence_host, {0, 1e-3},
             "host time for scheduling and sampling, for each sequence in a step");
  fields.add(
      "launch.overlap", serving.overlap,
      "what overlaps a collective: none, independent kernels, or two_batch (the other half-batch too)");
  fields.add("memory.runtime", serving.runtime_memory, {0, 1e15},
             "device memory taken by the driver's context and the libraries' workspaces");
  fields.add("memory.graphs", serving.graph_memory, {0, 1e15},
             "device memory taken by captured CUDA graphs, when the launch mode is graph");
  fields.add("memory.collectives", serving.collective_memory, {0, 1e15},
             "device memory taken by the collectives' buffers, in a run on several devices");
  fields.add("memory.most_reserved", serving.most_reserved, {0, 1},
             "largest share of device memory that the runtime, graphs and collectives take together");
  fields.add("memory.prefill_tokens", serving.prefill_tokens, {0, 1e12},
             "most prompt tokens whose activations are held at once; 0 for all");
  fields.add("memory.chunked_prefill", serving.chunked_prefill,
             "chunked prefill: a prompt longer than a step's token budget is cut into chunks");
}

}  // namespace tilesim
