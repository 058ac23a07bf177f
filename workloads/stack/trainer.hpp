// What a training framework does around a model's kernels.
#pragma once

#include "support/fields.hpp"

namespace tilesim {

// How a weight's gradient is summed over micro-batches: in its product's epilogue, or by a kernel that adds
// it to a buffer of the format of the reduction, or to the last one in the weight's own format.
enum class Accumulation { fused, buffered, in_place };
constexpr auto names_of(Accumulation /*unused*/) { return names("fused", "buffered", "in_place"); }

// One kernel each way; a log-softmax and a look-up; or a formula of element-wise kernels in FP32.
enum class LossKernels { fused, library, spelled_out };
constexpr auto names_of(LossKernels /*unused*/) { return names("fused", "library", "spelled_out"); }

// Attention's backward kernel. The tiles are for heads of up to 64, and for wider ones.
struct BackwardLibrary {
  std::vector<Count> tile_m{128, 64};
  std::vector<Count> tile_n{128, 128};
  bool warp_level = false;
  bool specialised = true;
  bool concatenates = false;
  Cycles step_sync;
};

struct Trainer {
  Accumulation accumulation = Accumulation::fused;
  LossKernels loss = LossKernels::fused;
  bool fused_optimizer = true;
  bool clips = true;
  bool dropout = false;
  bool overlaps_replicas = true;
  bool overlaps_shards = true;
  bool reduces_whole = false;
  bool cuts_by_work = false;
  bool recomputes_all = true;
  double allocator_slack = 0;
  double activity = 1;
  Seconds collective_host;
  BackwardLibrary backward;
};

inline void add_fields(Fields& fields, Trainer& trainer) {
  fields.add("training.accumulation", trainer.accumulation, "of gradients: fused, buffered or in_place");
  fields.add("training.loss", trainer.loss, "the kernels of cross-entropy: fused, library or spelled_out");
  fields.add("training.fused_optimizer", trainer.fused_optimizer, "AdamW is one kernel, and not eight");
  fields.add("training.clips", trainer.clips, "gradients are clipped by their norm");
  fields.add("training.dropout", trainer.dropout,
             "on each branch's output, and on standard attention's scores");
  fields.add("training.overlaps_replicas", trainer.overlaps_replicas,
             "without ZeRO, gradients are summed during the last backward pass");
  fields.add("training.overlaps_shards", trainer.overlaps_shards, "ZeRO's collectives run beside the layers");
  fields.add("training.reduces_whole", trainer.reduces_whole,
             "ZeRO 1 all-reduces its gradients, and does not scatter them");
  fields.add("training.cuts_by_work", trainer.cuts_by_work,
             "a stage ends once it has its share of the products, the head's included");
  fields.add("training.recomputes_all", trainer.recomputes_all,
             "if not, recomputing stops at the last value that the backward pass needs");
  fields.add("training.allocator_slack", trainer.allocator_slack, {0, 1},
             "memory that the allocator holds beyond the activations, as a share of them");
  fields.add("training.activity", trainer.activity, {0.3, 1.5},
             "power that its products draw, against a short benchmark's on random data");
  fields.add("launch.collective_host", trainer.collective_host, {0, 1e-3},
             "the host's further time for an eager collective");
  BackwardLibrary& backward = trainer.backward;
  fields.add("backward.tile_m", backward.tile_m, {1, 4096},
             "queries a step, for heads of up to 64 and for wider ones");
  fields.add("backward.tile_n", backward.tile_n, {1, 4096}, "keys that a block holds, for the same heads");
  fields.add("backward.warp_level", backward.warp_level, "uses only instructions that one warp issues");
  fields.add("backward.specialised", backward.specialised,
             "its vector work runs under its products, if the device can");
  fields.add("backward.concatenates", backward.concatenates, "a copy joins the gradients of Q, K and V");
  fields.add("backward.step_sync", backward.step_sync, {0, 20000},
             "for its warps to exchange the scores, at each tile of queries");
}

}  // namespace tilesim
