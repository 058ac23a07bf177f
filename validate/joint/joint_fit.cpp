#include "validate/joint/joint_fit.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <nlohmann/json.hpp>

#include "validate/joint/fitted_files.hpp"
#include "validate/joint/homes.hpp"
#include "validate/joint/selection.hpp"
#include "workloads/run/basis.hpp"

namespace tilesim {
namespace {

using Report = nlohmann::ordered_json;

// Ten for each family after the row kernels, and as many for each leg of an exchange in each of its forms.
constexpr double kAddedValues = 10 * (all_values<Family>().size() - 1 - index_of(Family::rows) + 4);

class JointFitter {
 public:
  JointFitter(std::span<Suite> suites, const JointOptions& options)
      : options_(options), seen_(observe(suites)) {
    for (const std::string& warning : seen_.warnings) options.say(warning);
    for (const Source& source : seen_.sources) add_unfitted_rig(parameters_, source);
  }

  JointFit run() {
    for (const std::string& device : devices(in_trials())) leave_out(device);
    for (Count fold = 0; fold < options_.folds; ++fold) {
      options_.say(fmt::format("holding out fold {} of {}", fold + 1, options_.folds));
      fit_on(std::not_fn(in_fold(fold)));
      seen_.record_errors(parameters_, in_fold(fold), cross_validated_);
    }
    options_.say("fitting all rows");
    fit_on(any_observation);
    seen_.record_errors(parameters_, any_observation, fitted_);
    const Report report{{"values", std::ranges::count(parameters_.values, true, &Value::free)},
                        {"suites", suites_report()},
                        {"left_out", trials_report()}};
    return {fitted_profiles(parameters_, evidences(any_observation)), fitted_stacks(parameters_),
            report.dump(1)};
  }

 private:
  const std::string& device_of(const Observation& seen) const {
    return seen_.sources[seen.sample.rig].setup->device.hardware.name;
  }
  ObservationFilter in_fold(Count fold) const {
    return [=, this](const Observation& seen) { return seen.in_fold(fold, options_.folds); };
  }
  ObservationFilter in_trials() const {
    return [this](const Observation& seen) {
      return std::ranges::count(options_.trials, seen_.suites[seen.sample.suite]) > 0;
    };
  }
  ObservationFilter times_of(const std::string& suite) const {
    return [=, this](const Observation& seen) {
      return seen.is_time() && seen_.suites[seen.sample.suite] == suite;
    };
  }
  std::set<std::string> devices(const ObservationFilter& chosen) const {
    std::set<std::string> names;
    for (const Observation& seen : seen_.all) {
      if (chosen(seen)) names.insert(device_of(seen));
    }
    return names;
  }

  // It starts from the figures that were set by hand, and so knows nothing of other rows.
  void fit_on(const ObservationFilter& rows) {
    constexpr int kSteps = 5;
    constexpr Count kMoreRows = 4;
    parameters_.reset();
    for (const Rig& rig : parameters_.rigs) {
      for (const Knob& knob : rig.knobs) {
        for (const std::size_t value : std::span(knob.values).subspan(1))
          parameters_.values[value].free = is_chip(parameters_.values[value].home);
      }
    }
    const std::vector<Sample> samples = seen_.samples(options_.sample, rows);
    Fitter fitter(parameters_, samples);
    fitter.survey(0.15);
    fitter.solve(kSteps - 1, 0.06);
    // There is room for more values at first, so that those which matter can show it.
    for (const auto& [step, room] : {std::pair(0.15, 1.5), {0.08, 1.2}, {-0.05, 1.0}}) {
      fitter.survey(step);
      select_values(fitter, to_count(room * as_double(options_.most_values)), to_count(room * kAddedValues));
      fitter.solve(kSteps, step / 2);
      report(fitter);
    }
    const std::vector<Sample> some = seen_.samples(2 * options_.sample, rows);
    refine([](const Knob& knob) { return knob.of_links(); }, some, &Sample::communicates);
    for (const Family family : all_values<Family>()) {
      refine([&](const Knob& knob) { return knob.family == family; }, some,
             [&](const Sample& sample) { return sample.families[index_of(family)]; });
    }
    // Choosing the values takes the most time, and setting them the most rows.
    const std::vector<Sample> more = seen_.samples(kMoreRows * options_.sample, rows);
    Fitter last(parameters_, more);
    last.survey(0.03, Survey::free_values);
    last.solve(kSteps + 1, 0.02);
    report(last);
  }

  // One step for everything is as short as the roughest kernel needs. So each group of knobs is also chosen
  // again and solved by itself, with as many values as it had.
  void refine(const std::function<bool(const Knob&)>& in_group, const std::vector<Sample>& samples,
              const std::function<bool(const Sample&)>& touched) {
    constexpr int kSteps = 5;
    std::vector<Sample> own;
    std::ranges::copy_if(samples, std::back_inserter(own), touched);
    std::vector<Value>& values = parameters_.values;
    for (const Rig& rig : parameters_.rigs) {
      for (const Knob& knob : rig.knobs) {
        for (const std::size_t value : knob.values) values[value].held = !in_group(knob);
      }
    }
    std::array<Count, 2> had{};
    for (const Value& value : values) had[is_added(value) ? 1 : 0] += value.free && !value.held ? 1 : 0;
    if (had[0] + had[1] > 0) {
      const std::vector<Value> before = values;
      Fitter fitter(parameters_, own);
      const double loss = loss_of(fitter);
      for (const auto& [step, thirds] : {std::pair(0.06, 4), {-0.03, 3}}) {
        fitter.survey(step);
        select_values(fitter, had[0] * thirds / 3, had[1] * thirds / 3);
        fitter.solve(kSteps, step / 2);
      }
      if (loss_of(fitter) > loss) values = before;
    }
    for (Value& value : values) value.held = false;
  }

  double loss_of(const Fitter& fitter) const {
    double sum = 0;
    for (const Value& value : parameters_.values) sum += kPull * value.pull * value.shift * value.shift;
    for (std::size_t row = 0; row < fitter.samples().size(); ++row)
      sum += fitter.samples()[row].weight * std::abs(fitter.errors().errors()[row]);
    return sum;
  }

  void report(const Fitter& fitter) const {
    double sum = 0;
    for (const double error : fitter.errors().errors()) sum += std::abs(error);
    options_.say(fmt::format("  {} values are off by {:.2f}% on {} rows",
                             std::ranges::count(parameters_.values, true, &Value::free),
                             100 * sum / as_double(fitter.samples().size()), fitter.samples().size()));
  }

  // First with nothing of its own, and then as `calibrate` would leave it after a few of its rows.
  void leave_out(const std::string& device) {
    constexpr Count kRowsOfEachSuite = 10;
    options_.say("leaving out " + device);
    const ObservationFilter own = [&](const Observation& seen) {
      return in_trials()(seen) && device_of(seen) == device;
    };
    fit_on([&](const Observation& seen) { return in_trials()(seen) && !own(seen); });
    seen_.record_errors(parameters_, own, left_out_);
    for (Value& value : parameters_.values)
      value.free = value.subject == Subject::profile && value.home == device &&
                   std::ranges::count(kChipKeys, value.key) > 0;
    const std::vector<Sample> samples = seen_.samples(kRowsOfEachSuite, own);
    Fitter fitter(parameters_, samples);
    converge(fitter);
    seen_.record_errors(parameters_, own, calibrated_);
    for (const Sample& sample : samples) calibrated_on_.insert(sample.workload.get());
  }

  Evidences evidences(const ObservationFilter& chosen) const {
    Evidences found;
    std::vector<std::optional<Family>> subjects{std::nullopt};
    for (const Family family : all_values<Family>()) subjects.emplace_back(family);
    for (const std::optional<Family>& subject : subjects) {
      const auto record = [&](const std::string& home, const Errors& fitted, const Errors& held_out,
                              const ObservationFilter& own) {
        const auto evidence = seen_.evidence(home, fitted, held_out, [&](const Observation& seen) {
          return seen.family == subject && chosen(seen) && own(seen);
        });
        if (evidence) found[home][subject] = *evidence;
      };
      record(std::string(kSharedProfile), left_out_, left_out_, in_trials());
      for (const std::string& device : devices(any_observation)) {
        if (!profile_catalog().has(device)) continue;
        record(device, fitted_, cross_validated_,
               [&](const Observation& seen) { return device_of(seen) == device; });
      }
    }
    return found;
  }

  // What results would have claimed for the chosen times, on that evidence.
  void record_claims(const Evidences& evidence, const ObservationFilter& chosen, Errors& claims) const {
    claims.resize(seen_.all.size());
    std::vector<Setup> setups;
    for (const Rig& rig : parameters_.rigs)
      adopt_evidence(setups.emplace_back(rig.setup).device.profile, evidence);
    tbb::parallel_for(std::size_t{0}, claims.size(), [&](std::size_t i) {
      const Sample& sample = seen_.all[i].sample;
      if (!seen_.all[i].is_time() || !chosen(seen_.all[i])) return;
      const Setup& setup = setups[sample.rig];
      const Result result = sample.workload->simulate(setup.device, setup.stack, true).result;
      claims[i] = basis_of(result, sample.workload->run(), setup).expected_error_pct;
    });
  }

  Report suites_report() const {
    Errors claims;
    for (Count fold = 0; fold < options_.folds; ++fold)
      record_claims(evidences(std::not_fn(in_fold(fold))), in_fold(fold), claims);
    Report suites = Report::array();
    for (const SuiteFit& fit : seen_.suite_fits(fitted_, cross_validated_)) {
      suites.push_back({{"suite", fit.name},
                        {"quantity", name_of(fit.quantity)},
                        {"rows", fit.fitted.rows},
                        {"fitted", fit.fitted.mean},
                        {"cross_validated", fit.cross_validated.mean},
                        {"roofline", fit.roofline.mean},
                        {"expected", seen_.score_of(claims, times_of(fit.name)).mean}});
    }
    return suites;
  }

  Report trials_report() const {
    Errors claims;
    for (const std::string& device : devices(in_trials())) {
      const ObservationFilter own = [&](const Observation& seen) {
        return in_trials()(seen) && device_of(seen) == device;
      };
      Evidences others = evidences(std::not_fn(own));
      others.erase(device);
      record_claims(others, own, claims);
    }
    Report trials = Report::array();
    for (const std::string& suite : options_.trials) {
      const ObservationFilter own = times_of(suite);
      const ObservationFilter unseen = [&](const Observation& seen) {
        return own(seen) && !calibrated_on_.contains(seen.sample.workload.get());
      };
      trials.push_back({{"suite", suite},
                        {"left_out", seen_.score_of(left_out_, own).mean},
                        {"expected", seen_.score_of(claims, own).mean},
                        {"calibrated", seen_.score_of(calibrated_, unseen).mean}});
    }
    return trials;
  }

  const JointOptions& options_;
  Observations seen_;
  Parameters parameters_;
  Errors fitted_;
  Errors cross_validated_;
  Errors left_out_;
  Errors calibrated_;
  std::set<const Workload*> calibrated_on_;
};

}  // namespace

JointFit fit_jointly(std::span<Suite> suites, const JointOptions& options) {
  return JointFitter(suites, options).run();
}

}  // namespace tilesim
