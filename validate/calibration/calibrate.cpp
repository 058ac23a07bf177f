#include "validate/calibration/calibrate.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "hw_models/devices/energies.hpp"
#include "validate/calibration/observations.hpp"

namespace tilesim {
namespace {

using Selector = std::function<bool(const Observation&)>;

Selector times_of(const Selector& chosen) {
  return [chosen](const Observation& seen) {
    return seen.sample.quantity == Measured::latency_us && chosen(seen);
  };
}

// How a file that is written elsewhere can name this preset or file.
std::string base_name(const Catalog& catalog, const std::string& name) {
  return catalog.has(name) ? name : std::filesystem::absolute(name).string();
}

bool gives(const Document& document, const std::string& key) {
  return std::ranges::count(document.entries, key, &Entry::key) > 0;
}

class Calibrator {
 public:
  Calibrator(std::span<Suite> suites, const CalibrationOptions& options)
      : suites_(suites),
        options_(options),
        seen_(observe(suites, !options.prefixes.empty())),
        space_(start(), options.prefixes) {}

  Calibration run() {
    tuned_ = space_.at(space_.start());
    std::vector<std::string> files{file_name(nullptr)};
    for (const std::size_t stack : stacks_to_write()) files.push_back(file_name(&tuned_.stacks[stack]));
    options_.before_fitting(files);

    const double fits = as_double(options_.folds + 1);
    const auto fit_on = [&](Count number, const Selector& chosen) {
      return fit(space_, seen_.samples(options_.sample, chosen),
                 [&](double share) { options_.progress((as_double(number) + share) / fits); });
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
    for (const std::size_t stack : stacks_to_write()) result.files.push_back(stack_file(stack));
    return result;
  }

 private:
  bool partial() const { return !options_.prefixes.empty(); }

  // Whether the profile that comes out takes the place of the device's own, and so starts from that one's
  // base.
  bool replaces_profile() const {
    const Device& device = seen_.setup->device;
    return options_.fresh && device.profile.lineage.size() > 1 &&
           device.profile.lineage.back() == device.hardware.name;
  }

  const std::string& base_profile() const {
    const std::vector<std::string>& lineage = seen_.setup->device.profile.lineage;
    return lineage[lineage.size() - (replaces_profile() ? 2 : 1)];
  }

  Tunables with_stacks(const Device& device) const {
    Tunables tunables{device, {}};
    for (const RunSpec& choice : seen_.stacks) tunables.stacks.push_back(stack_of(choice, device));
    return tunables;
  }

  Tunables start() const {
    Tunables present = with_stacks(seen_.setup->device);
    if (!replaces_profile()) return present;
    Device heir = seen_.setup->device;
    heir.profile = load_profile(base_profile());
    adopt_energies(heir.hardware, heir.profile.power.energies);
    if (!partial()) return with_stacks(heir);
    copy_parameters(with_stacks(heir), present, options_.prefixes);
    return present;
  }

  std::vector<std::size_t> stacks_to_write() const {
    std::vector<std::size_t> indices;
    for (std::size_t stack = 0; stack < seen_.stacks.size(); ++stack) {
      if (!partial() || std::ranges::count(space_.parameters(), stack, &Parameter::stack) > 0)
        indices.push_back(stack);
    }
    return indices;
  }

  void record_errors(const Tunables& tunables, const Selector& chosen, std::vector<double>& errors) const {
    std::vector<Sample> samples;
    for (const Observation& seen : seen_.all) {
      if (chosen(seen)) samples.push_back(seen.sample);
    }
    const std::vector<double> logs = log_errors(tunables, samples);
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
      return std::round(10 * score_of(errors, times_of(chosen)).mean) / 10;
    };
    return {tuned_.device.hardware.name, tenths(fitted_), tenths(cross_validated_)};
  }

  std::vector<SuiteFit> suite_fits() const {
    std::vector<SuiteFit> fits;
    for (std::size_t suite = 0; suite < suites_.size(); ++suite) {
      for (const Measured quantity : all_values<Measured>()) {
        const Selector own = [&](const Observation& seen) {
          return seen.sample.series() == std::pair(suite, quantity);
        };
        std::vector<RooflinePoint> points;
        for (const Observation& seen : seen_.all) {
          if (own(seen)) points.push_back(seen.roofline);
        }
        if (points.empty()) continue;
        fits.push_back({suites_[suite].name, quantity, score_of(fitted_, own),
                        score_of(cross_validated_, own),
                        quantity == Measured::latency_us ? score(roofline_errors(points)) : Score{}});
      }
    }
    return fits;
  }

  std::vector<std::string> wild_rows() const {
    std::vector<std::string> rows;
    for (std::size_t i = 0; i < fitted_.size(); ++i) {
      if (fitted_[i] > -50 && fitted_[i] < 100) continue;  // within a factor of two
      const Suite& suite = suites_[seen_.all[i].sample.suite];
      const std::size_t row = seen_.all[i].row;
      const Measured quantity = seen_.all[i].sample.quantity;
      rows.push_back(
          fmt::format("{}: {:+.0f}% {}{}", suite.table.place(suite.table.rows[row]), fitted_[i],
                      quantity == Measured::latency_us ? "" : fmt::format("in {}, ", name_of(quantity)),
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
    if (std::ranges::count(fit_.reached, true) == 0)
      warnings.emplace_back("no parameter changes these rows' figures");
    if (base_profile() == tuned_.device.hardware.name && options_.folds > 0) {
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

  bool fitted_any(const std::function<bool(const Parameter&)>& chosen) const {
    for (std::size_t i = 0; i < fit_.point.size(); ++i) {
      if (fit_.reached[i] && chosen(space_.parameters()[i])) return true;
    }
    return false;
  }

  bool fitted_family(Family family) const {
    return fitted_any([&](const Parameter& parameter) { return parameter.family == family; });
  }

  std::string origin(const Selector& chosen) const {
    std::vector<std::string> names;
    for (const Observation& seen : seen_.all) {
      if (chosen(seen) && std::ranges::count(names, suites_[seen.sample.suite].name) == 0)
        names.push_back(suites_[seen.sample.suite].name);
    }
    const Evidence errors = evidence(chosen);
    return fmt::format("fitted to {} rows of {}; mean error {}% fitted, {}",
                       score_of(fitted_, times_of(chosen)).rows, join(names, ", "), errors.fitted_pct,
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

  // A partial fit adds its account to those of the file that it amends, in place of its own earlier one.
  std::string amended(const std::string& earlier, const std::string& account) const {
    if (!partial()) return account;
    const std::string label = join(options_.prefixes, " ") + ' ';
    std::vector<std::string> accounts = split(earlier, '|');
    std::erase_if(accounts, [&](const std::string& one) { return one.starts_with(label + "fitted"); });
    accounts.push_back(label + account);
    return join(accounts, " | ");
  }

  CalibrationFile profile_file() const {
    constexpr std::size_t kFewestForEvidence = 8;
    Profile profile = tuned_.device.profile;
    if (!partial() || fitted_any([](const Parameter& parameter) { return !parameter.stack; }))
      profile.origin = amended(profile.origin, origin([](const Observation& /*seen*/) { return true; }));

    std::vector<std::string> tables;
    const auto record = [&](std::string_view subject, Evidence& recorded, const Selector& own) {
      if (score_of(fitted_, times_of(own)).rows < kFewestForEvidence) return;
      recorded = evidence(own);
      tables.push_back(fmt::format("evidence.{}.", subject));
    };
    for (const Family family : all_values<Family>()) {
      if (!fitted_family(family)) continue;
      // A family is written whole, so that none of it falls back on a default.
      tables.push_back(fmt::format("{}.", name_of(family)));
      record(name_of(family), profile.evidence[family],
             [&](const Observation& seen) { return seen.family == family; });
    }
    if (fitted_any(&Parameter::of_links))
      record("link", profile.link_evidence, [](const Observation& seen) { return !seen.family; });

    const Document kept =
        partial() && replaces_profile() ? profile_catalog().open(profile.lineage.back()) : Document{};
    const std::string body = fields_of(profile).toml([&](const Field& field) {
      const bool was_set = std::ranges::count(tuned_.device.hardware.changes, "profile." + field.key) > 0;
      return field.key == "origin" || was_set || was_fitted(field.key, std::nullopt) ||
             gives(kept, field.key) || std::ranges::any_of(tables, [&](const std::string& table) {
               return field.key.starts_with(table) &&
                      (field.key != table + "activity" || field.print() != "1");
             });
    });
    return {file_name(nullptr), file_text(base_name(profile_catalog(), base_profile()), body)};
  }

  CalibrationFile stack_file(std::size_t index) const {
    Stack stack = tuned_.stacks[index];
    const std::string shipped = stack.name + '@' + tuned_.device.hardware.name;
    const Document kept = partial() && fitted_stack_catalog().has(shipped)
                              ? fitted_stack_catalog().preset(shipped)
                              : Document{};
    stack.origin =
        amended(stack.origin, origin([&](const Observation& seen) { return seen.sample.stack == index; }));

    // Once a stack has costs of its own, it no longer borrows its base's, so a partial fit writes those too.
    Device unmeasured = tuned_.device;
    unmeasured.profile.lineage.clear();
    Stack unfitted =
        load_stack(seen_.stacks[index].stack, unmeasured, partial() ? seen_.stacks[index].stack_version : "");
    const Fields presets = fields_of(unfitted);
    // What an older release or --set changed is part of what was fitted.
    const RunSpec& choice = seen_.stacks[index];
    const bool amends =
        !choice.stack_version.empty() || !settings_of(Subject::stack, choice.changes()).empty();
    const std::string body = fields_of(stack).toml([&](const Field& field) {
      return field.key == "origin" || was_fitted(field.key, index) || gives(kept, field.key) ||
             ((partial() || amends) && presets.find(field.key)->print() != field.print());
    });
    return {file_name(&stack), file_text(base_name(stack_catalog(), choice.stack), body)};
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

Calibration calibrate(std::span<Suite> suites, const CalibrationOptions& options) {
  if (options.folds == 1) throw InputError("--folds: needs at least 2, or 0 to skip cross-validation");
  return Calibrator(suites, options).run();
}

}  // namespace tilesim
