#include "study/searches/training_search.hpp"

namespace tilesim {
namespace {

class TrainingSearch {
 public:
  TrainingSearch(const Answer& prepared, Seconds max_time) : prepared_(prepared), max_time_(max_time) {}

  // Sharding and recomputing buy memory with time, so no more of either is tried once a layout fits without.
  LayoutTrial best_of(Layout layout) const {
    const Training& given = prepared_.run.training;
    if (!gives("sequence_parallel")) layout.sequence_parallel = layout.tp > 1;
    layout.micro_batches = std::max<Count>(1, prepared_.run.step.batch / layout.dp);
    std::vector<Count> zeros{given.zero};
    if (!gives("zero") && layout.dp * layout.cp > 1) zeros = {1, 3};
    std::vector<Recompute> recomputes{given.recompute};
    if (!gives("recompute")) {
      recomputes = {Recompute::none, Recompute::full};
      if (prepared_.run.step.attention == AttentionAlgorithm::standard)
        recomputes.insert(recomputes.begin() + 1, Recompute::selective);
    }
    Training training = given;
    std::vector<LayoutTrial> trials;
    for (const Count zero : zeros) {
      for (const Recompute recompute : recomputes) {
        std::tie(training.zero, training.recompute) = std::pair(zero, recompute);
        trials.push_back(run(layout, training, false));
        if (!trials.back().fits) continue;
        trials.back() = climb(trials.back());
        break;
      }
      if (trials.back().fits && training.recompute == recomputes.front()) break;
    }
    const LayoutTrial& best = *std::ranges::max_element(trials, {}, &LayoutTrial::merit);
    return best.fits ? best : run(layout, training, true);
  }

 private:
  bool gives(const char* key) const {
    return std::ranges::count(prepared_.run.spec.options, key, &Setting::first) > 0;
  }

  LayoutTrial run(const Layout& layout, const Training& training, bool in_any_case) const {
    Answer answer = prepared_;
    answer.run.layout = layout;
    answer.run.training = training;
    return try_layout(answer, max_time_, in_any_case);
  }

  // From micro-batches of one sequence, to larger ones and then to more chunks, for as long as that is
  // better.
  LayoutTrial climb(LayoutTrial best) const {
    const auto improves = [&](const Layout& layout, const Training& training) {
      LayoutTrial trial = run(layout, training, false);
      if (trial.merit() <= best.merit()) return false;
      best = std::move(trial);
      return true;
    };
    Layout layout = best.layout;
    for (const Count own = layout.micro_batches; --layout.micro_batches > 0;) {
      const bool is_next =
          own % layout.micro_batches == 0 && 2 * layout.micro_batches <= best.layout.micro_batches;
      if (is_next && !improves(layout, best.training)) break;
    }
    Training training = best.training;
    layout = best.layout;
    for (bool better = layout.pp > 1 && !gives("interleave"); better;) {
      training.interleave *= 2;
      better = improves(layout, training);
    }
    return best;
  }

  const Answer& prepared_;
  Seconds max_time_;
};

}  // namespace

LayoutTrial best_training(const Answer& prepared, const Layout& layout, Seconds max_time) {
  return TrainingSearch(prepared, max_time).best_of(layout);
}

}  // namespace tilesim
