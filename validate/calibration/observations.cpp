#include "validate/calibration/observations.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "support/unit_text.hpp"
#include "workloads/ops/registry/registry.hpp"

namespace tilesim {
namespace {

// What stays the same while a user's tokens, batch or length vary.
std::string layout_of(Run run) {
  if (run.model) return fmt::format("{} {}", run.model->name, run.step.batch);
  const OpType& type = operator_type(run.op);
  const auto stays = [&](const Field& field) { return std::ranges::count(type.weight_keys, field.key) > 0; };
  return (type.communicates ? "" : run.op) + fields_of(run).toml(stays);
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

std::string text_of(const RunSpec& choice, const Setup& setup) {
  Stack stack = stack_of(choice, setup.device);
  return fields_of(stack).toml();
}

void require_variety(std::size_t rows, const std::vector<Seconds>& times, std::size_t layouts, bool partial) {
  const std::size_t fewest_rows = partial ? 10 : 20;
  constexpr std::size_t kFewestLayouts = 4;
  constexpr double kNarrowestRange = 8;
  if (rows < fewest_rows) {
    throw InputError("{} usable rows are too few; add {} more, from a few microseconds to a millisecond long",
                     rows, fewest_rows - rows);
  }
  if (layouts < kFewestLayouts) {
    throw InputError(
        "the rows are too uniform: they have {} weight shapes or head layouts; add rows with other n and k, "
        "heads or cols, for {} in all",
        layouts, kFewestLayouts);
  }
  if (partial) return;
  if (times.empty())
    throw InputError(
        "no row has a latency_us; with --fit power. or --fit cache., energy or traffic alone will do");
  const auto [shortest, longest] = std::ranges::minmax(times);
  if (longest < shortest * kNarrowestRange) {
    throw InputError(
        "the rows are too uniform: all take {} to {}, which cannot tell fixed costs from rates; add much "
        "smaller and larger shapes",
        rounded_text(shortest), rounded_text(longest));
  }
}

}  // namespace

Stack stack_of(const RunSpec& choice, const Device& device) {
  Stack stack = load_stack(choice.stack, device, choice.stack_version);
  const Fields fields = fields_of(stack);
  for (const auto& [key, text] : settings_of(Subject::stack, choice.changes(), device.hardware))
    fields.set(key, text);
  return stack;
}

Observations observe(std::span<Suite> suites, bool partial) {
  Observations found;
  std::optional<RunSpec> first;
  std::map<std::string, std::size_t> groups;
  std::vector<Seconds> times;
  std::size_t rows = 0;
  for (std::size_t index = 0; index < suites.size(); ++index) {
    Suite& suite = suites[index];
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
      const auto& setup = suite.cases[row].setup;
      if (!found.setup) found.setup = setup;
      if (setup->device.hardware.name != found.setup->device.hardware.name) {
        throw InputError("{}: is of {}, and other rows are of {}; calibrate one device at a time",
                         suite.table.place(suite.table.rows[row]), setup->device.hardware.name,
                         found.setup->device.hardware.name);
      }
      // The fit holds one device, and one form of each stack.
      RunSpec choice = suite.cases[row].choice;
      std::erase_if(choice.set, [](const std::string& text) {
        return subject_of(parse_setting(text).first) == Subject::model;
      });
      if (!first) first = choice;
      const bool other_links = choice.system != first->system && predictions[row].result->total.sent;
      if (choice.changes() != first->changes() || choice.profile != first->profile || other_links) {
        throw InputError(
            "{}: has another profile, system or changed figure than other rows; calibrate one at a time",
            suite.table.place(suite.table.rows[row]));
      }
      if (choice.stack.empty() || stack_catalog().has(choice.stack)) choice.stack = setup->stack.name;
      auto stack = std::ranges::find(found.stacks, choice.stack, &RunSpec::stack);
      if (stack == found.stacks.end()) stack = found.stacks.insert(stack, choice);
      if (stack->stack_version != choice.stack_version &&
          text_of(*stack, *setup) != text_of(choice, *setup)) {
        throw InputError("{}: is of another release of {} than other rows; calibrate one at a time",
                         suite.table.place(suite.table.rows[row]), choice.stack);
      }

      Observation seen = observe_row(suite, row, *predictions[row].result);
      const Workload& workload = suite.cases[row].workload.value();
      seen.sample.suite = index;
      seen.sample.stack = static_cast<std::size_t>(stack - found.stacks.begin());
      seen.group = groups.emplace(layout_of(workload.run()), groups.size()).first->second;
      if (seen.sample.time) times.push_back(seen.sample.time);
      ++rows;
      for (const Measured quantity : quantities_of(suite, row, predictions[row])) {
        // A workload keeps its mappings, so samples that run at once cannot share one.
        seen.sample.workload = std::make_shared<Workload>(workload);
        seen.sample.quantity = quantity;
        seen.sample.measured = suite.measured(row, quantity).value();
        found.all.push_back(seen);
      }
    }
  }
  if (found.all.empty() && !found.warnings.empty()) throw InputError("{}", found.warnings.front());
  require_variety(rows, times, groups.size(), partial);
  return found;
}

std::vector<Sample> Observations::samples(Count most,
                                          const std::function<bool(const Observation&)>& chosen) const {
  // A suite of this many rows counts half as much as a large one.
  constexpr double kSmallSuite = 40;
  std::map<std::pair<std::size_t, Measured>, std::vector<Sample>> by_suite;
  for (const Observation& seen : all) {
    if (chosen(seen) && std::ssize(by_suite[seen.sample.series()]) < most)
      by_suite[seen.sample.series()].push_back(seen.sample);
  }
  std::vector<Sample> taken;
  for (auto& [suite, rows] : by_suite) {
    for (Sample& sample : rows) sample.weight = 1 / (as_double(rows.size()) + kSmallSuite);
    taken.insert(taken.end(), rows.begin(), rows.end());
  }
  return taken;
}

}  // namespace tilesim
