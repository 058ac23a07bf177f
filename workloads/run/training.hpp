// How a step is trained, and what came of it.
#pragma once

#include "hw_models/machine/training_schedule.hpp"
#include "workloads/passes/differentiate.hpp"
#include "workloads/passes/replicas.hpp"

namespace tilesim {

struct Training {
  Count zero = 0;
  Recompute recompute = Recompute::none;
  Optimizer optimizer = Optimizer::adamw;
  std::optional<DType> reduce_dtype;
  Count interleave = 1;
  double tokens = 0;  // of the whole course; 0 if they were not given
};

void add_fields(Fields& fields, Training& training, Layout& layout);
bool is_training_key(std::string_view key);

// Where a step's time went on its busiest device. The first is the model's products at the device's peak.
enum class Spent {
  useful,
  below_peak,
  recomputing,
  row_kernels,
  communication,
  optimizer,
  host,
  bubble,
  stragglers
};
constexpr auto names_of(Spent /*unused*/) {
  return names("useful", "below_peak", "recomputing", "row_kernels", "communication", "optimizer", "host",
               "bubble", "stragglers");
}

struct Trained {
  Flops model_flops;  // of all the devices, with nothing counted twice
  double mfu = 0;
  EnumArray<Spent, Seconds> spent{};

  Pipelining drawn;  // the shortened pipeline, of which the rest are
  TrainingSchedule schedule;
  std::vector<Seconds> reduced;  // when each stage has summed its gradients
  Seconds update_start;
  std::vector<Seconds> updated;
  std::vector<Bytes> resting;  // on each stage, between steps
  std::vector<Bytes> saved;    // by a forward pass through each part
};

}  // namespace tilesim
