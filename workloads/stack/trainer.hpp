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
  double clock_spread = 0;
  Seconds collective_host;
  BackwardLibrary backward;
};

inline void add_fields(Fields& fields, Trainer& trainer) {
  fields.add("training.accumulation", trainer.accumulation,
             "how gradients add up over micro-batches: fused (in the GEMM), buffered or in_place");
  fields.add("training.loss", trainer.loss,
             "kernels of the cross-entropy loss: fused, library (log-softmax) or spelled_out");
  fields.add("training.fused_optimizer", trainer.fused_optimizer,
             "AdamW runs as one fused kernel instead of eight");
  fields.add("training.clips", trainer.clips, "gradients are clipped by their norm");
  fields.add("training.dropout", trainer.dropout,
             "dropout is applied to each branch's output, and to standard attention's scores");
  fields.add("training.overlaps_replicas", trainer.overlaps_replicas,
             "without ZeRO, the gradients' all-reduce overlaps the last backward pass");
  fields.add("training.overlaps_shards", trainer.overlaps_shards,
             "ZeRO's (FSDP's) collectives overlap the layers' computation");
  fields.add("training.reduces_whole", trainer.reduces_whole,
             "ZeRO-1 all-reduces its gradients instead of reduce-scattering them");
  fields.add("training.cuts_by_work", trainer.cuts_by_work,
             "pipeline stages are balanced by FLOPs, the LM head's included, not by layer count");
  fields.add("training.recomputes_all", trainer.recomputes_all,
             "recomputation reruns everything; if false, it stops at the last value that backward needs");
  fields.add("training.allocator_slack", trainer.allocator_slack, {0, 1},
             "memory that the allocator holds beyond the activations, as a share of them");
  fields.add("training.clock_spread", trainer.clock_spread, {0, 0.3},
             "relative standard deviation of the devices' clocks; a step waits for the slowest device");
  fields.add("launch.collective_host", trainer.collective_host, {0, 1e-3},
             "extra host time to launch an eager collective");
  BackwardLibrary& backward = trainer.backward;
  fields.add(
      "backward.tile_m", backward.tile_m, {1, 4096},
      "queries in each iteration of attention's backward kernel, for heads up to 64 wide and for wider ones");
  fields.add("backward.tile_n", backward.tile_n, {1, 4096},
             "keys in each block of attention's backward kernel, for heads up to 64 wide and for wider ones");
  fields.add("backward.warp_level", backward.warp_level,
             "the kernels use only warp-level matrix instructions, such as mma.sync");
  fields.add("backward.specialised", backward.specialised,
             "attention's backward kernel is warp-specialised to hide vector work, if the device can");
  fields.add("backward.concatenates", backward.concatenates,
             "a copy kernel concatenates the gradients of Q, K and V");
  fields.add("backward.step_sync", backward.step_sync, {0, 20000},
             "extra cycles at each tile of queries, for the backward kernel's warps to exchange scores");
}

}  // namespace tilesim
