#include "validate/joint/selection.hpp"

#include <Eigen/Cholesky>

#include "validate/calibration/least_squares.hpp"

namespace tilesim {
namespace {

// The loss, as a quadratic in the shifts of the values that the samples reach.
class Quadratic {
 public:
  explicit Quadratic(const Fitter& fitter) : columns_(fitter.parameters().values.size()) {
    const Parameters& parameters = fitter.parameters();
    for (std::size_t value = 0; value < columns_.size(); ++value) {
      columns_[value] = std::ssize(values);
      if (fitter.reached(value)) values.push_back(value);
    }
    curvature.setZero(std::ssize(values), std::ssize(values));
    push.setZero(std::ssize(values));
    for (const std::size_t value : values)
      curvature(columns_[value], columns_[value]) = 2 * kPull * parameters.values[value].pull;

    std::map<const Knob*, double> stiffness;
    for (std::size_t row = 0; row < fitter.samples().size(); ++row) {
      const double error = fitter.errors().errors()[row];
      const double weight = fitter.weights()[row] / Robust(error, 1).size;
      Terms terms;
      double target = -error;
      for (const auto& [index, slope] : fitter.errors().slopes()[row]) {
        const Knob& knob = parameters.rigs[fitter.samples()[row].rig].knobs[index];
        for (const std::size_t value : knob.values) terms.emplace_back(columns_[value], slope);
        target += slope * parameters.shift_of(knob);
        stiffness[&knob] += weight * slope * slope;
      }
      add(terms, target, weight);
    }
    // Slopes hold only near where they were taken, so each knob is also drawn to where it is.
    constexpr double kDamping = 0.1;
    for (const Rig& rig : parameters.rigs) {
      for (const Knob& knob : rig.knobs) {
        if (!stiffness.contains(&knob)) continue;
        Terms terms;
        for (const std::size_t value : knob.values) terms.emplace_back(columns_[value], 1);
        add(terms, parameters.shift_of(knob), kDamping * stiffness[&knob]);
      }
    }
  }

  std::vector<std::size_t> values;
  Eigen::MatrixXd curvature;
  Eigen::VectorXd push;

 private:
  using Terms = std::vector<std::pair<Eigen::Index, double>>;

  // Of weight x (the sum of the terms - target) squared, halved.
  void add(const Terms& terms, double target, double weight) {
    for (const auto& [i, along_i] : terms) {
      push[i] += weight * along_i * target;
      for (const auto& [j, along_j] : terms) curvature(j, i) += weight * along_i * along_j;
    }
  }

  std::vector<Eigen::Index> columns_;
};

}  // namespace

bool is_added(const Value& value) {
  return value.family > Family::rows ||
         begins_any(value.key, {"link.cluster.", "link.dispatch.", "link.combine."});
}

void select_values(const Fitter& fitter, Count most, Count most_added) {
  constexpr double kLeastGain = 2e-4;  // two hundredths of a point of error, on one suite
  const Quadratic loss(fitter);
  const Eigen::Index size = std::ssize(loss.values);
  Eigen::MatrixXd inverse = loss.curvature.ldlt().solve(Eigen::MatrixXd::Identity(size, size));
  Eigen::VectorXd shifts = inverse * loss.push;
  std::vector<Eigen::Index> kept(loss.values.size());
  std::iota(kept.begin(), kept.end(), 0);
  const auto gain = [&](Eigen::Index i) { return shifts[i] * shifts[i] / inverse(i, i) / 2; };
  std::vector<Value>& values = fitter.parameters().values;
  const auto added = [&](Eigen::Index i) {
    return is_added(values[loss.values[static_cast<std::size_t>(i)]]);
  };
  while (!kept.empty()) {
    const Count all_added = std::ranges::count_if(kept, added);
    const bool crowded[]{std::ssize(kept) - all_added > most, all_added > most_added};
    const auto safe = [&](Eigen::Index i) { return !crowded[added(i) ? 1 : 0] && gain(i) >= kLeastGain; };
    const auto least =
        std::ranges::min_element(kept, {}, [&](Eigen::Index i) { return std::pair(safe(i), gain(i)); });
    if (safe(*least)) break;
    const Eigen::VectorXd column = inverse.col(*least);
    shifts -= column * (shifts[*least] / column[*least]);
    inverse.noalias() -= column * (column.transpose() / column[*least]);
    kept.erase(least);
  }
  for (Value& value : values) {
    if (value.held) continue;
    value.free = false;
    value.shift = 0;
  }
  for (const Eigen::Index i : kept) {
    Value& value = values[loss.values[static_cast<std::size_t>(i)]];
    value.free = true;
    value.shift = shifts[i];
  }
}

}  // namespace tilesim
