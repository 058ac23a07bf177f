#include "validate/joint/whole_fit.hpp"

#include <nlohmann/json.hpp>

#include "validate/calibration/fit.hpp"
#include "validate/joint/fitted_files.hpp"
#include "validate/joint/homes.hpp"

namespace tilesim {
namespace {

class WholeFitter {
 public:
  WholeFitter(std::span<Suite> suites, const JointOptions& options)
      : options_(options), suites_(suites), seen_(observe(suites)) {
    for (const std::string& warning : seen_.warnings) options.say(warning);
    for (const Source& source : seen_.sources) add_whole_rig(parameters_, source);
  }

  JointFit run() {
    std::set<std::string> devices;
    for (const Observation& seen : seen_.all) devices.insert(device_of(seen));
    for (Count fold = 0; fold < options_.folds; ++fold) {
      hold_out(
          fmt::format("fold {}", fold + 1),
          [&](const Observation& seen) { return seen.in_fold(fold, options_.folds); }, by_layout_);
    }
    for (const std::string& device : options_.folds > 0 ? devices : std::set<std::string>{})
      hold_out(
          device, [&](const Observation& seen) { return device_of(seen) == device; }, by_device_);
    options_.say("fitting all rows");
    fit_on(any_observation);
    seen_.record_errors(parameters_, any_observation, fitted_);
    return {{}, fitted_stacks(parameters_), report().dump(1)};
  }

 private:
  const std::string& device_of(const Observation& seen) const {
    return seen_.sources[seen.sample.rig].setup->device.hardware.name;
  }

  std::string metric_of(const Observation& seen) const {
    const CsvTable& table = suites_[seen.sample.suite].table;
    return std::string(table.cell(table.rows[seen.row], "metric"));
  }

  // Nothing explains the time to the first token with separate pools, so it must not move a cost.
  static bool is_explained(const Observation& seen) {
    const ServingLoad& load = seen.sample.workload->run().load;
    return load.prefill_replicas == 0 || load.metric == ServingMetric::tpot;
  }

  void fit_on(const ObservationFilter& rows) {
    constexpr int kSteps = 4;
    parameters_.reset();
    const std::vector<Sample> samples = seen_.samples(
        options_.sample, [&](const Observation& seen) { return rows(seen) && is_explained(seen); });
    Fitter fitter(parameters_, samples);
    for (const double step : {0.1, 0.03}) {
      fitter.survey(step);
      fitter.solve(kSteps, step / 2);
    }
    for (std::size_t value = 0; value < parameters_.values.size(); ++value)
      parameters_.values[value].free = fitter.reached(value);
  }

  void hold_out(const std::string& name, const ObservationFilter& rows, Errors& errors) {
    options_.say("holding out " + name);
    fit_on(std::not_fn(rows));
    seen_.record_errors(parameters_, rows, errors);
  }

  // Servers' suites of one name are scored together, over all their devices.
  nlohmann::ordered_json report() const {
    const auto key_of = [&](const Observation& seen, bool on_device) {
      const std::string& name = seen_.suites[seen.sample.suite];
      return std::pair(on_device ? name : "*" + name.substr(name.find('/')), metric_of(seen));
    };
    std::set<std::pair<std::string, std::string>> keys;
    for (const Observation& seen : seen_.all) keys.insert(key_of(seen, metric_of(seen).empty()));
    nlohmann::ordered_json json{{"values", std::ranges::count(parameters_.values, true, &Value::free)}};
    for (const auto& key : keys) {
      const ObservationFilter own = [&](const Observation& seen) {
        return key_of(seen, key.second.empty()) == key;
      };
      json["suites"].push_back({{"suite", key.first},
                                {"metric", key.second},
                                {"rows", seen_.score_of(fitted_, own).rows},
                                {"fitted", seen_.score_of(fitted_, own).mean},
                                {"cross_validated", seen_.score_of(by_layout_, own).mean},
                                {"device_left_out", seen_.score_of(by_device_, own).mean}});
    }
    return json;
  }

  const JointOptions& options_;
  std::span<Suite> suites_;
  Observations seen_;
  Parameters parameters_;
  Errors fitted_;
  Errors by_layout_;
  Errors by_device_;
};

}  // namespace

JointFit fit_whole_runs(std::span<Suite> suites, const JointOptions& options) {
  return WholeFitter(suites, options).run();
}

}  // namespace tilesim
