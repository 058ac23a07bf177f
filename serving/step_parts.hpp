// A simulated step, with its operators sorted by what their time depends on.
#pragma once

#include <map>

#include "workloads/run/step_cost.hpp"

namespace tilesim::serving {

// The first three follow a rank's tokens, and `experts` those of all the ranks that share them. The rest
// follow its sequences.
enum class StepPart { layers, collectives, stage_sends, experts, attention, drafter, head };
constexpr auto names_of(StepPart /*unused*/) {
  return names("layers", "collectives", "stage_sends", "experts", "attention", "drafter", "head");
}

// Of all the stages of a pipeline together.
struct StepParts {
  EnumArray<StepPart, Seconds> times{};
  EnumArray<StepPart, double> launches{};
  EnumArray<StepPart, Metrics> metrics{};
  Hertz clock;
};

struct Drafting {
  Model drafter;
  Count tokens = 0;
};

// Steps of one replica, in which every rank has the same sequences.
class StepSimulator {
 public:
  // The host's work between steps is left out, since the scheduler decides where that falls.
  StepSimulator(const Run& run, const Setup& setup, const std::optional<Drafting>& drafting);

  // That a decode carries for each request.
  Count decode_tokens() const { return 1 + draft_tokens_; }

  StepParts parts_of(const std::vector<Sequences>& batch, bool only_decodes);
  // Of the model alone, with its kernels.
  Result result_of(const std::vector<Sequences>& batch, bool only_decodes);

  const StepCost& model() const { return model_; }
  const Run* drafter() const { return drafter_ ? &drafter_->run() : nullptr; }
  void forget_kernels();

 private:
  std::vector<Sequences> on_every_rank(std::vector<Sequences> batch) const;
  void sort_operators();

  Layout layout_;
  Count draft_tokens_;
  StepCost model_;
  std::optional<StepCost> drafter_;
  std::map<std::string, StepPart, std::less<>> parts_;  // any other operator is part of attention
};

}  // namespace tilesim::serving
