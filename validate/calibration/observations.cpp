#include "validate/calibration/observations.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <map>
#include <random>

#include "workloads/ops/registry/registry.hpp"

namespace tilesim {
namespace {

// What stays the same while a user's tokens, batch or length vary.
std::string layout_of(Run run) {
  if (run.service)
    return fmt::format("{} {} {} {}", run.model->name, run.layout.tp, run.layout.dp, run.layout.ep);
  if (run.model) return fmt::format("{} {}", run.model->name, run.step.batch);
  const OpType& type = operator_type(run.op);
  const auto stays = [&](const Field& field) { return std::ranges::count(type.weight_keys, field.key) > 0; };
  return (type.communicates ? "" : run.op) + fields_of(run).toml(stays);
}

// Rows that one fold holds out together. Beyond a node, users extrapolate in the size of the group.
std::string group_of(const Suite& suite, const Run& run) {
  constexpr Count kUsualNode = 8;
  if (run.model || run.devices <= kUsualNode) return layout_of(run);
  return fmt::format("{} on {}", suite.name, run.devices);
}

// One user's server has one model and layout, and it is the load that they extrapolate in.
std::string load_of(const Run& run) {
  if (!run.service) return "";
  return fmt::format(" {} {} {} {}", run.step.seq, run.step.out_len, run.load.concurrency, run.load.rate);
}

Observation observe_row(Suite& suite, std::size_t row, const Result& result) {
  Case& one = suite.cases[row];
  const Hardware& hardware = one.setup->device.hardware;
  const Run& run = one.workload->run();
  const FlopRate peak = hardware.peak(run.step.dtype.value_or(hardware.default_dtype()));
  // One long launch may stand for many short ones.
  const double passes = std::min(1.0, result.ops.front().count);
  Observation seen{.row = row,
                   .sample = {.time = microseconds(suite.measured(row, Measured::latency_us).value_or(0))}};
  seen.roofline = {peak ? result.total.flops / peak : Seconds{},
                   result.total.compulsory / passes / hardware.main_memory().bandwidth(hardware.clock),
                   seen.sample.time};
  seen.sample.communicates = bool(result.total.sent);
  if (is_collective(run.op)) {
    seen.roofline.memory = result.total.sent / device_bandwidth(one.setup->device.system, hardware);
    return seen;
  }
  EnumArray<Family, Seconds> times{};
  for (const OpResult& op : result.ops) {
    for (const KernelResult& kernel : op.kernels) {
      seen.sample.families.set(index_of(kernel.family));
      // A decode with three small row kernels around it still counts as a decode.
      times[kernel.family] += kernel.time * op.count * (kernel.family == Family::rows ? 1e-6 : 1);
    }
  }
  seen.family = static_cast<Family>(std::ranges::max_element(times) - times.data());
  return seen;
}

// Those that the row has measured, and that a parameter can move.
std::vector<Measured> quantities_of(const Suite& suite, std::size_t row, const Prediction& prediction) {
  std::vector<Measured> quantities;
  for (const Measured quantity : all_values<Measured>()) {
    if (quantity != Measured::memory_bytes && prediction.values[quantity] && suite.measured(row, quantity))
      quantities.push_back(quantity);
  }
  return quantities;
}

Source& source_of(std::vector<Source>& sources, const Suite& suite, std::size_t row) {
  const Case& one = suite.cases[row];
  RunSpec choice = one.choice;
  std::erase_if(choice.set, [](const std::string& text) {
    return subject_of(parse_setting(text).first) == Subject::model;
  });
  if (choice.stack.empty() || stack_catalog().has(choice.stack)) choice.stack = one.setup->stack.name;
  const auto known = std::ranges::find_if(sources, [&](const Source& source) {
    const RunSpec& other = source.choice;
    return source.setup->device.hardware.name == one.setup->device.hardware.name &&
           std::tie(other.profile, other.stack, other.stack_version, other.system) ==
               std::tie(choice.profile, choice.stack, choice.stack_version, choice.system) &&
           other.changes() == choice.changes();
  });
  if (known != sources.end()) return *known;
  return sources.emplace_back(Source{choice, one.setup, suite.table.place(suite.table.rows[row])});
}

}  // namespace

Observations observe(std::span<Suite> suites) {
  Observations found;
  std::map<std::string, std::size_t> groups;
  std::map<std::string, std::size_t> loads;
  std::vector<std::size_t> load_of_each;
  for (std::size_t index = 0; index < suites.size(); ++index) {
    Suite& suite = suites[index];
    found.suites.push_back(suite.name);
    const std::vector<Prediction> predictions = predict(suite);
    std::mt19937_64 random(suite.cases.size());
    std::multimap<std::uint64_t, std::size_t> shuffled;
    std::size_t untimed = 0;
    for (std::size_t row = 0; row < predictions.size(); ++row) {
      if (!predictions[row].result) continue;
      if (!quantities_of(suite, row, predictions[row]).empty()) {
        shuffled.emplace(random(), row);
      } else {
        ++untimed;
      }
    }
    if (untimed > 0)
      found.warnings.push_back(fmt::format(
          "{}: {} rows have no latency_us, energy or traffic, and are left out", suite.table.path, untimed));
    if (const auto failed = std::ranges::find_if(predictions, [](const Prediction& p) { return !p.result; });
        failed != predictions.end()) {
      found.warnings.push_back(fmt::format("{}: {} rows cannot be simulated and are left out; the first: {}",
                                           suite.table.path, predictions.size() - shuffled.size() - untimed,
                                           failed->note));
    }
    for (const auto& [order, row] : shuffled) {
      Source& source = source_of(found.sources, suite, row);
      Observation seen = observe_row(suite, row, *predictions[row].result);
      const Workload& workload = suite.cases[row].workload.value();
      seen.sample.suite = index;
      seen.sample.rig = static_cast<std::size_t>(&source - found.sources.data());
      source.communicates = source.communicates || seen.sample.communicates;
      seen.group = groups.emplace(group_of(suite, workload.run()), groups.size()).first->second;
      const std::size_t load =
          loads.emplace(group_of(suite, workload.run()) + load_of(workload.run()), loads.size())
              .first->second;
      ++found.rows;
      for (const Measured quantity : quantities_of(suite, row, predictions[row])) {
        // A workload keeps its mappings, so samples that run at once cannot share one.
        seen.sample.workload = std::make_shared<Workload>(workload);
        seen.sample.quantity = quantity;
        seen.sample.measured = suite.measured(row, quantity).value();
        found.all.push_back(seen);
        load_of_each.push_back(load);
      }
    }
  }
  if (found.all.empty() && !found.warnings.empty()) throw InputError("{}", found.warnings.front());
  found.groups = groups.size();
  if (found.groups >= kFewestGroups) return found;
  found.groups = loads.size();
  for (std::size_t index = 0; index < found.all.size(); ++index) found.all[index].group = load_of_each[index];
  return found;
}

std::vector<Sample> Observations::samples(Count most, const ObservationFilter& chosen) const {
  // A suite of this many rows counts half as much as a large one.
  constexpr double kSmallSuite = 12;
  std::map<std::pair<std::size_t, Measured>, std::vector<Sample>> by_suite;
  for (const Observation& seen : all) {
    // A generation is many steps, and costs as much to simulate.
    std::vector<Sample>& taken = by_suite[seen.sample.series()];
    const Count steps = std::max<Count>(1, (std::ssize(seen.sample.workload->passes()) + 1) / 2);
    if (chosen(seen) && std::ssize(taken) * steps < most) taken.push_back(seen.sample);
  }
  std::vector<Sample> taken;
  for (auto& [suite, own] : by_suite) {
    for (Sample& sample : own) sample.weight = 1 / (as_double(own.size()) + kSmallSuite);
    taken.insert(taken.end(), own.begin(), own.end());
  }
  return taken;
}

void Observations::record_errors(const Parameters& parameters, const ObservationFilter& chosen,
                                 Errors& errors) const {
  errors.resize(all.size());
  tbb::parallel_for(std::size_t{0}, all.size(), [&](std::size_t i) {
    if (chosen(all[i])) errors[i] = error_of(parameters, all[i].sample);
  });
}

Score Observations::score_of(const Errors& errors, const ObservationFilter& chosen) const {
  std::vector<double> some;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    if (chosen(all[i])) some.push_back(errors[i]);
  }
  return score(some);
}

std::vector<SuiteFit> Observations::suite_fits(const Errors& fitted, const Errors& cross_validated) const {
  std::vector<SuiteFit> fits;
  for (std::size_t suite = 0; suite < suites.size(); ++suite) {
    for (const Measured quantity : all_values<Measured>()) {
      const ObservationFilter own = [&](const Observation& seen) {
        return seen.sample.series() == std::pair(suite, quantity);
      };
      std::vector<RooflinePoint> points;
      for (const Observation& seen : all) {
        if (own(seen)) points.push_back(seen.roofline);
      }
      if (points.empty()) continue;
      fits.push_back({suites[suite], quantity, score_of(fitted, own), score_of(cross_validated, own),
                      quantity == Measured::latency_us ? score(roofline_errors(points)) : Score{}});
    }
  }
  return fits;
}

std::optional<Evidence> Observations::evidence(const std::string& device, const Errors& fitted,
                                               const Errors& cross_validated,
                                               const ObservationFilter& chosen) const {
  constexpr std::size_t kFewest = 8;
  const ObservationFilter times = [&](const Observation& seen) { return seen.is_time() && chosen(seen); };
  if (score_of(fitted, times).rows < kFewest) return std::nullopt;
  const auto tenths = [&](const Errors& errors) {
    return std::round(10 * score_of(errors, times).mean) / 10;
  };
  return Evidence{device, tenths(fitted), tenths(cross_validated)};
}

}  // namespace tilesim
