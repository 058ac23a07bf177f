#include "validate/calibration/calibrate.hpp"

#include <algorithm>
#include <filesystem>

#include "hw_models/devices/energies.hpp"
#include "validate/calibration/fit.hpp"
#include "validate/calibration/requirements.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kEverything = "all";

// How a file that is written elsewhere can name this preset or file.
std::string base_name(const Catalog& catalog, const std::string& name) {
  return catalog.has(name) ? name : std::filesystem::absolute(name).string();
}

bool matches(std::string_view prefix, Subject subject, std::string_view key) {
  constexpr std::string_view kStackOnly = "stack:";
  if (!prefix.starts_with(kStackOnly)) return prefix == kEverything || key.starts_with(prefix);
  return subject == Subject::stack && key.starts_with(prefix.substr(kStackOnly.size()));
}

// Whether its list of costs is that of a stack whose kernels have been measured.
bool has_shared_costs(const Source& source) {
  std::string owner;
  for (const Document& layer :
       stack_layers(source.choice.stack, source.setup->device, source.choice.stack_version)) {
    if (std::ranges::count(layer.entries, "fit", &Entry::key) > 0) owner = layer.origin;
  }
  return fitted_stack_catalog().has(owner);
}

class Calibrator {
 public:
  Calibrator(std::span<Suite> suites, const CalibrationOptions& options)
      : suites_(suites), options_(options), seen_(observe(suites)) {
    require_one_device(seen_);
    require_variety(seen_, partial());
    for (const Source& source : seen_.sources) add_rig(source);
    for (const std::string& prefix : options.prefixes) {
      const auto chosen = [&](const Value& value) { return matches(prefix, value.subject, value.key); };
      if (std::ranges::none_of(parameters_.values, chosen))
        throw InputError("--fit: no key of the profile, or of a stack's 'fit', begins with '{}'", prefix);
    }
  }

  Calibration run() {
    std::vector<std::string> files{file_name(nullptr)};
    for (const std::size_t rig : stacks_to_write())
      files.push_back(file_name(&parameters_.rigs[rig].setup.stack));
    options_.before_fitting(files);

    // Every fold starts where the whole fit does, so it knows nothing of the rows that it is scored on.
    for (Count fold = 0; fold < options_.folds; ++fold) {
      const ObservationFilter held_out = [&](const Observation& seen) {
        return seen.in_fold(fold, options_.folds);
      };
      fit_on(fold, std::not_fn(held_out));
      seen_.record_errors(parameters_, held_out, cross_validated_);
    }
    fit_on(options_.folds, any_observation);
    seen_.record_errors(parameters_, any_observation, fitted_);

    Calibration result{device().hardware.name,
                       seen_.suite_fits(fitted_, cross_validated_),
                       seen_.warnings,
                       wild_rows(),
                       {profile_file()}};
    add_warnings(result.warnings);
    for (const std::size_t rig : stacks_to_write()) result.files.push_back(stack_file(rig));
    return result;
  }

 private:
  const Device& device() const { return parameters_.rigs.front().setup.device; }

  bool partial() const {
    return !options_.prefixes.empty() && std::ranges::count(options_.prefixes, kEverything) == 0;
  }

  // A server's times cannot tell a chip's figures from its host's.
  bool only_servers() const {
    return std::ranges::all_of(
        seen_.all, [](const Observation& seen) { return bool(seen.sample.workload->run().service); });
  }

  bool chosen(Subject subject, const std::string& key) const {
    return std::ranges::any_of(options_.prefixes,
                               [&](const std::string& prefix) { return matches(prefix, subject, key); });
  }

  bool moves_in_profile(const std::string& key, const Profile& profile) const {
    // To name a key after --fit is to ask for it, though it is held.
    if (begins_any(key, split(profile.held, ','))) return std::ranges::count(options_.prefixes, key) > 0;
    if (!options_.prefixes.empty()) return chosen(Subject::profile, key);
    if (only_servers()) return false;
    // Collectives move nothing else.
    return std::ranges::count(kChipKeys, key) > 0 || key.starts_with("link.");
  }

  // With `fresh`, what moves starts from the profile that the device's own starts from.
  Setup start_of(const Source& source) const {
    Setup setup = *source.setup;
    Profile& profile = setup.device.profile;
    if (!options_.fresh || profile.lineage.size() < 2 || profile.lineage.back() != setup.device.hardware.name)
      return setup;
    Profile inherited = load_profile(profile.lineage[profile.lineage.size() - 2]);
    if (partial()) {
      const Fields theirs = parameters_of(inherited);
      const Fields own = parameters_of(profile);
      for (const Field& field : own.all()) {
        if (moves_in_profile(field.key, profile)) *field.number = *theirs.find(field.key)->number;
      }
    } else {
      profile = std::move(inherited);
      setup.stack = load_stack(source.choice.stack, setup.device, source.choice.stack_version);
      const Fields fields = fields_of(setup.stack);
      for (const auto& [key, text] :
           settings_of(Subject::stack, source.choice.changes(), setup.device.hardware))
        fields.set(key, text);
    }
    adopt_energies(setup.device.hardware, profile.power.energies);
    return setup;
  }

  void add_rig(const Source& source) {
    const Setup setup = start_of(source);
    const std::vector<std::string> costs = split(setup.stack.fit + ',' + setup.stack.fit_whole, ',');
    const bool host_only = has_shared_costs(source);
    parameters_.add_rig(setup, [&](Subject subject, const std::string& key) -> std::vector<std::string> {
      if (subject == Subject::profile)
        return moves_in_profile(key, setup.device.profile) ? std::vector<std::string>{""}
                                                           : std::vector<std::string>{};
      if (only_servers() && options_.prefixes.empty() && !is_host_cost(key)) return {};
      const bool moves = options_.prefixes.empty() ? !host_only || is_host_cost(key) : chosen(subject, key);
      if (moves && std::ranges::count(costs, key) > 0) return {source.choice.stack};
      return {};
    });
  }

  void fit_on(Count number, const ObservationFilter& rows) {
    parameters_.reset();
    const std::vector<Sample> samples = seen_.samples(options_.sample, rows);
    Fitter fitter(parameters_, samples);
    converge(fitter, [&](double share) {
      options_.progress((as_double(number) + share) / as_double(options_.folds + 1));
    });
    uncertainties_ = fitter.uncertainties();
    for (std::size_t value = 0; value < parameters_.values.size(); ++value)
      parameters_.values[value].free = fitter.reached(value);
  }

  // The first rig of each.
  std::vector<std::size_t> stacks_to_write() const {
    std::vector<std::size_t> rigs;
    for (std::size_t rig = 0; rig < seen_.sources.size(); ++rig) {
      const std::string& stack = seen_.sources[rig].choice.stack;
      const auto same = [&](std::size_t earlier) { return seen_.sources[earlier].choice.stack == stack; };
      if (std::ranges::none_of(rigs, same) &&
          (!partial() || std::ranges::count(parameters_.values, stack, &Value::home) > 0))
        rigs.push_back(rig);
    }
    return rigs;
  }

  std::vector<std::string> wild_rows() const {
    std::vector<std::string> rows;
    for (std::size_t i = 0; i < fitted_.size(); ++i) {
      if (fitted_[i] > -50 && fitted_[i] < 100) continue;  // within a factor of two
      const Observation& seen = seen_.all[i];
      const Suite& suite = suites_[seen.sample.suite];
      rows.push_back(fmt::format("{}: {:+.0f}% {}{}", suite.table.place(suite.table.rows[seen.row]),
                                 fitted_[i],
                                 seen.is_time() ? "" : fmt::format("in {}, ", name_of(seen.sample.quantity)),
                                 suite.describe(seen.row)));
    }
    return rows;
  }

  void add_warnings(std::vector<std::string>& warnings) const {
    constexpr double kEdge = 0.03;
    constexpr double kVague = 0.25;
    std::vector<std::string> at_bound;
    std::vector<std::string> vague;
    for (const Rig& rig : parameters_.rigs) {
      for (const Knob& knob : rig.knobs) {
        const std::string name =
            knob.subject == Subject::stack ? rig.setup.stack.name + ':' + knob.key : knob.key;
        const double position = knob.axis.position(*knob.number);
        const std::string bound = name + (position < kEdge ? " (low)" : " (high)");
        if (!parameters_.values[knob.values.front()].free) continue;
        if (std::min(position, 1 - position) < kEdge && std::ranges::count(at_bound, bound) == 0)
          at_bound.push_back(bound);
        if (uncertainties_[knob.values.front()] > kVague && std::ranges::count(vague, name) == 0)
          vague.push_back(name);
      }
    }
    if (!at_bound.empty())
      warnings.push_back("at a bound, so perhaps standing in for a missing mechanism: " +
                         join(at_bound, ", "));
    if (!vague.empty()) warnings.push_back("these rows cannot identify " + join(vague, ", "));
    if (std::ranges::none_of(parameters_.values, &Value::free))
      warnings.emplace_back("no parameter changes these rows' figures");
    const Profile& start = seen_.sources.front().setup->device.profile;
    if (options_.folds > 0 &&
        std::ranges::count(start.evidence, device().hardware.name, &Evidence::device) > 0) {
      warnings.emplace_back(
          "the start was itself fitted on this device; if it saw these rows, the cross-validated errors "
          "flatter it");
    }
  }

  bool was_fitted(const std::string& home, const std::string& key) const {
    return std::ranges::any_of(parameters_.values, [&](const Value& value) {
      return value.free && value.home == home && value.key == key;
    });
  }

  std::string origin(const ObservationFilter& rows) const {
    std::vector<std::string> names;
    for (const Observation& seen : seen_.all) {
      const std::string& name = seen_.suites[seen.sample.suite];
      if (rows(seen) && std::ranges::count(names, name) == 0) names.push_back(name);
    }
    const ObservationFilter times = [&](const Observation& seen) { return seen.is_time() && rows(seen); };
    const Score fitted = seen_.score_of(fitted_, times);
    return fmt::format(
        "{}fitted to {} rows of {}; mean error {:.1f}% fitted, {}",
        partial() ? join(options_.prefixes, " ") + ' ' : "", fitted.rows, join(names, ", "), fitted.mean,
        options_.folds > 0
            ? fmt::format("{:.1f}% cross-validated", seen_.score_of(cross_validated_, times).mean)
            : "not cross-validated");
  }

  // Of a stack's costs, or else of the profile.
  std::string file_name(const Stack* stack) const {
    std::string name = (stack != nullptr ? stack->name + '@' : "") + device().hardware.name + ".toml";
    std::ranges::replace(name, '/', '-');
    return name;
  }

  static std::string file_text(const std::string& base, const std::string& body) {
    return fmt::format("# Written by tilesim calibrate.\nformat_version = {}\nbase = {}\n{}", kFormatVersion,
                       toml_string(base), body);
  }

  CalibrationFile profile_file() const {
    Profile profile = device().profile;
    profile.origin = origin(any_observation);
    std::vector<std::string> tables;
    const auto record = [&](std::string_view subject, Evidence& recorded, std::optional<Family> family) {
      const auto evidence = seen_.evidence(device().hardware.name, fitted_, cross_validated_,
                                           [&](const Observation& seen) { return seen.family == family; });
      if (!evidence) return;
      recorded = *evidence;
      tables.push_back(fmt::format("evidence.{}.", subject));
    };
    for (const Family family : all_values<Family>())
      record(name_of(family), profile.evidence[family], family);
    record("link", profile.link_evidence, std::nullopt);
    const std::string body = fields_of(profile).toml([&](const Field& field) {
      return field.key == "origin" || was_fitted("", field.key) || begins_any(field.key, tables) ||
             std::ranges::count(device().hardware.changes, "profile." + field.key) > 0;
    });
    return {file_name(nullptr), file_text(base_name(profile_catalog(), profile.lineage.back()), body)};
  }

  CalibrationFile stack_file(std::size_t rig) const {
    const RunSpec& choice = seen_.sources[rig].choice;
    Stack stack = parameters_.rigs[rig].setup.stack;
    stack.origin = origin(
        [&](const Observation& seen) { return seen_.sources[seen.sample.rig].choice.stack == choice.stack; });
    // What an older release or --set changed is part of what was fitted.
    Stack base = load_stack(choice.stack, device());
    const Fields inherited = fields_of(base);
    const std::string body = fields_of(stack).toml([&](const Field& field) {
      return was_fitted(choice.stack, field.key) || inherited.find(field.key)->print() != field.print();
    });
    return {file_name(&stack), file_text(base_name(stack_catalog(), choice.stack), body)};
  }

  std::span<Suite> suites_;
  const CalibrationOptions& options_;
  Observations seen_;
  Parameters parameters_;  // after a fit, the values that it reached are the free ones
  std::vector<double> uncertainties_;
  Errors fitted_;
  Errors cross_validated_;
};

}  // namespace

Calibration calibrate(std::span<Suite> suites, const CalibrationOptions& options) {
  if (options.folds == 1) throw InputError("--folds: needs at least 2, or 0 to skip cross-validation");
  return Calibrator(suites, options).run();
}

}  // namespace tilesim
