#include "validate/calibration/calibrate.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "validate/calibration/observations.hpp"

namespace tilesim {
namespace {

using Selector = std::function<bool(const Observation&)>;

// How a file that is written elsewhere can name this preset or file.
std::string base_name(const Catalog& catalog, const std::string& name) {
  return catalog.has(name) ? name : std::filesystem::absolute(name).string();
}

class Calibrator {
 public:
  Calibrator(std::span<Suite> suites, const SetupChoice& overrides, const CalibrationOptions& options)
      : suites_(suites), options_(options), seen_(observe(suites, overrides)), space_(start()) {}

  Calibration run() {
    tuned_ = space_.at(space_.start());
    std::vector<std::string> files{file_name(nullptr)};
    for (const Stack& stack : tuned_.stacks) files.push_back(file_name(&stack));
    options_.before_fitting(files);

    const double fits = product(options_.folds + 1);
    const auto fit_on = [&](Count number, const Selector& chosen) {
      return fit(space_, seen_.samples(options_.sample, chosen),
                 [&](double share) { options_.progress((product(number) + share) / fits); });
    };
    const Selector every = [](const Observation& /*seen*/) { return true; };
    fit_ = fit_on(0, every);
    tuned_ = space_.at(fit_.point);
    record_errors(tuned_, every, fitted_);
    // Every fold starts where the whole fit did, so it knows nothing of the rows that it is scored on.
    for (Count fold = 0; fold < options_.folds; ++fold) {
      const Selector held_out = [&](const Observation& seen) {
        return static_cast<Count>(seen.group) % options_.folds == fold;
      };
      record_errors(space_.at(fit_on(fold + 1, std::not_fn(held_out)).point), held_out, cross_validated_);
    }

    Calibration result{
        tuned_.device.hardware.name, suite_fits(), seen_.warnings, wild_rows(), {profile_file()}};
    add_warnings(result.warnings);
    for (std::size_t stack = 0; stack < seen_.stacks.size(); ++stack)
      result.files.push_back(stack_file(stack));
    return result;
  }

 private:
  Tunables start() const {
    Tunables tunables{seen_.setup->device, {}};
    const std::vector<std::string> lineage = tunables.device.profile.lineage;
    if (options_.fresh && lineage.size() > 1 && lineage.back() == tunables.device.hardware.name) {
      tunables.device.profile = load_profile(lineage[lineage.size() - 2]);
    }
    for (const std::string& name : seen_.stacks) tunables.stacks.push_back(load_stack(name, tunables.device));
    return tunables;
  }

  void record_errors(const Tunables& tunables, const Selector& chosen, std::vector<double>& errors) const {
    std::vector<Sample> samples;
    for (const Observation& seen : seen_.all) {
      if (chosen(seen)) samples.push_back(seen.sample);
    }
    const std::vector<double> logs = residuals(tunables, samples);
    errors.resize(seen_.all.size());
    for (std::size_t i = 0, next = 0; i < errors.size(); ++i) {
      if (chosen(seen_.all[i])) errors[i] = 100 * std::expm1(logs[next++]);
    }
  }

  Score score_of(const std::vector<double>& errors, const Selector& chosen) const {
    std::vector<double> some;
    for (std::size_t i = 0; i < errors.size(); ++i) {
      if (chosen(seen_.all[i])) some.push_back(errors[i]);
    }
    return score(some);
  }

  Evidence evidence(const Selector& chosen) const {
    const auto tenths = [&](const std::vector<double>& errors) {
      return std::round(10 * score_of(errors, chosen).mean) / 10;
    };
    return {tuned_.device.hardware.name, tenths(fitted_), tenths(cross_validated_)};
  }

  std::vector<SuiteFit> suite_fits() const {
    std::vector<SuiteFit> fits;
    for (std::size_t suite = 0; suite < suites_.size(); ++suite) {
      const Selector own = [&](const Observation& seen) { return seen.sample.suite == suite; };
      std::vector<RooflinePoint> points;
      for (const Observation& seen : seen_.all) {
        if (own(seen)) points.push_back(seen.roofline);
      }
      if (points.empty()) continue;
      fits.push_back({suites_[suite].name, score_of(fitted_, own), score_of(cross_validated_, own),
                      score(roofline_errors(points))});
    }
    return fits;
  }

  std::vector<std::string> wild_rows() const {
    std::vector<std::string> rows;
    for (std::size_t i = 0; i < fitted_.size(); ++i) {
      if (fitted_[i] > -50 && fitted_[i] < 100) continue;  // within a factor of two
      const Suite& suite = suites_[seen_.all[i].sample.suite];
      const std::size_t row = seen_.all[i].row;
      rows.push_back(fmt::format("{}: {:+.0f}% {}", suite.table.place(suite.table.rows[row]), fitted_[i],
                                 suite.describe(row)));
    }
    return rows;
  }

  void add_warnings(std::vector<std::string>& warnings) const {
    constexpr double kEdge = 0.005;
    constexpr double kVague = 0.25;
    std::vector<std::string> at_bound;
    std::vector<std::string> vague;
    for (std::size_t i = 0; i < fit_.point.size(); ++i) {
      const Parameter& parameter = space_.parameters()[i];
      const std::string name =
          parameter.stack ? tuned_.stacks[*parameter.stack].name + ':' + parameter.key : parameter.key;
      if (!fit_.reached[i]) continue;
      if (fit_.point[i] < kEdge || fit_.point[i] > 1 - kEdge)
        at_bound.push_back(name + (fit_.point[i] < kEdge ? " (low)" : " (high)"));
      if (fit_.uncertainty[i] > kVague) vague.push_back(name);
    }
    if (!at_bound.empty())
      warnings.push_back("at a bound, so perhaps standing in for a missing mechanism: " +
                         join(at_bound, ", "));
    if (!vague.empty()) warnings.push_back("these rows cannot identify " + join(vague, ", "));
    if (tuned_.device.profile.lineage.back() == tuned_.device.hardware.name && options_.folds > 0) {
      warnings.emplace_back(
          "the start was itself fitted on this device; if it saw these rows, only --fresh cross-validates "
          "them");
    }
  }

  bool was_fitted(const std::string& key, std::optional<std::size_t> stack) const {
    for (std::size_t i = 0; i < fit_.point.size(); ++i) {
      if (space_.parameters()[i].key == key && space_.parameters()[i].stack == stack) return fit_.reached[i];
    }
    return false;
  }

  bool of_family_run(const std::string& key) const {
    const auto parameter = std::ranges::find(space_.parameters(), key, &Parameter::key);
    return parameter != space_.parameters().end() && parameter->family &&
           std::ranges::any_of(seen_.all, [&](const Observation& seen) {
             return seen.sample.families[index_of(*parameter->family)];
           });
  }

  std::string origin(const Selector& chosen) const {
    std::vector<std::string> names;
    for (const Observation& seen : seen_.all) {
      if (chosen(seen) && std::ranges::count(names, suites_[seen.sample.suite].name) == 0)
        names.push_back(suites_[seen.sample.suite].name);
    }
    const Evidence errors = evidence(chosen);
    return fmt::format("fitted to {} rows of {}; mean error {}% fitted, {}", score_of(fitted_, chosen).rows,
                       join(names, ", "), errors.fitted_pct,
                       options_.folds > 0 ? fmt::format("{}% cross-validated", errors.cross_validated_pct)
                                          : "not cross-validated");
  }

  // Of a stack's costs, or else of the profile.
  std::string file_name(const Stack* stack) const {
    std::string name = (stack != nullptr ? stack->name + '@' : "") + tuned_.device.hardware.name + ".toml";
    std::ranges::replace(name, '/', '-');
    return name;
  }

  static std::string file_text(const std::string& base, const std::string& body) {
    return fmt::format("# Written by tilesim calibrate.\nformat_version = {}\nbase = {}\n{}", kFormatVersion,
                       toml_string(base), body);
  }

  CalibrationFile profile_file() const {
    constexpr std::size_t kFewestForEvidence = 8;
    Profile profile = tuned_.device.profile;
    profile.origin = origin([](const Observation& /*seen*/) { return true; });
    std::vector<std::string> backed;
    for (const Family family : all_values<Family>()) {
      const Selector own = [&](const Observation& seen) { return seen.family == family; };
      if (score_of(fitted_, own).rows < kFewestForEvidence) continue;
      profile.evidence[family] = evidence(own);
      backed.push_back(fmt::format("evidence.{}.", name_of(family)));
    }
    const std::string body = fields_of(profile).toml([&](const Field& field) {
      // A family is written whole, so that none of it falls back on a default.
      return field.key == "origin" || was_fitted(field.key, std::nullopt) || of_family_run(field.key) ||
             std::ranges::any_of(backed,
                                 [&](const std::string& table) { return field.key.starts_with(table); });
    });
    return {file_name(nullptr), file_text(base_name(profile_catalog(), profile.lineage.back()), body)};
  }

  CalibrationFile stack_file(std::size_t index) const {
    Stack stack = tuned_.stacks[index];
    stack.origin = origin([&](const Observation& seen) { return seen.sample.stack == index; });
    const std::string body = fields_of(stack).toml(
        [&](const Field& field) { return field.key == "origin" || was_fitted(field.key, index); });
    return {file_name(&stack), file_text(base_name(stack_catalog(), seen_.stacks[index]), body)};
  }

  std::span<Suite> suites_;
  const CalibrationOptions& options_;
  Observations seen_;
  ParameterSpace space_;
  Fit fit_;
  Tunables tuned_;
  std::vector<double> fitted_;  // each observation's error, in percent
  std::vector<double> cross_validated_;
};

}  // namespace

Calibration calibrate(std::span<Suite> suites, const SetupChoice& overrides,
                      const CalibrationOptions& options) {
  if (options.folds == 1) throw InputError("--folds: needs at least 2, or 0 to skip cross-validation");
  return Calibrator(suites, overrides, options).run();
}

}  // namespace tilesim
