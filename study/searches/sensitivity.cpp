#include "study/searches/sensitivity.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "sim/cancellation.hpp"
#include "study/spec/fixed_area.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim {
namespace {

std::vector<std::string> resources_of(const Hardware& hardware, bool communicates) {
  std::vector<std::string> keys{"cores", "clock", "matrix.rate", "vector.rate", "sfu.rate", "core.port"};
  const auto add = [&](bool has, const std::string& key) {
    if (has) keys.push_back(key);
  };
  add(!hardware.core.sequential, "core.in_flight");
  for (const MemoryLevel& level : hardware.levels) {
    keys.insert(keys.end(), {level.name + ".capacity", level.name + ".bandwidth"});
    add(bool(level.latency(hardware.clock)), level.name + ".latency");
    for (const char* key : {".compute.rate", ".compute.bandwidth"})
      add(bool(level.compute.rate), level.name + key);
  }
  for (const char* key : {"mesh.link", "mesh.hop"}) add(bool(hardware.mesh.link), key);
  add(bool(hardware.dies.bandwidth), "dies.bandwidth");
  add(bool(hardware.dies.latency), "dies.latency");
  add(communicates, "link.bandwidth");
  keys.emplace_back("power.limit");
  return keys;
}

// The workloads of a study, on one chip.
class Mix {
 public:
  explicit Mix(const StudySpec& study) : study_(study), sources_(study.folder, all_callers()) {
    std::vector<StudySpec::Weighted> workloads = study.workloads;
    if (workloads.empty()) workloads.emplace_back();
    for (const auto& [name, weight, changes] : workloads) {
      RunSpec spec = study.base;
      for (const auto& [key, value] : changes) spec.change(key, value);
      const auto run = [&] { return ask(spec, sources_); };
      members_.push_back({spec, weight, name.empty() ? run() : at_place(name, run)});
      total_.add(compared_metrics(members_.back().baseline.outcome), weight);
    }
    if (!study.hold_area.empty())
      at_place("hold_area", [&] { require_area_cost(hardware(), study.hold_area); });
  }

  const Hardware& hardware() const { return members_.front().baseline.setup.device.hardware; }
  const Metrics& total() const { return total_; }

  Sensitivity baseline() const {
    Sensitivity found{
        .baseline = members_.front().baseline, .time = total_.time, .hold_area = study_.hold_area};
    for (const StudySpec::Weighted& workload : study_.workloads) found.workloads.push_back(workload.name);
    for (const Member& member : members_)
      std::ranges::copy(member.baseline.warnings, std::back_inserter(found.warnings));
    return found;
  }

  Sensitivity::Change change_of(const std::string& key, double factor) const {
    try {
      Sensitivity::Change change{.factor = factor, .fits = true};
      Settings changes{{key, fmt::format("x{}", factor)}};
      Hardware chip = hardware();
      change_hardware(chip, changes);
      change.added_area = area_of(chip) - area_of(hardware());
      if (!study_.hold_area.empty() && change.added_area > Area{1e-6}) {
        change.held = solve_for_area(chip, study_.hold_area, area_of(hardware()));
        changes.emplace_back(study_.hold_area, change.held);
      }
      Metrics sum;
      for (const Member& member : members_) {
        const Answer answer = answer_with(member, changes, key == "link.bandwidth" ? factor : 0);
        sum.add(compared_metrics(answer.outcome), member.weight);
        change.fits = change.fits && answer.capacity.fits;
      }
      change.time = sum.time;
      change.speedup = total_.time / sum.time;
      change.energy = sum.energy;
      change.bound = sum.bound(chip);
      return change;
    } catch (const InputError& error) {
      return {.factor = factor, .note = error.what()};
    }
  }

 private:
  struct Member {
    RunSpec spec;
    double weight;
    Answer baseline;
  };

  Answer answer_with(const Member& member, const Settings& changes, double faster_links) const {
    RunSpec spec = member.spec;
    for (const auto& [key, value] : changes) spec.change(key, value);
    Answer answer = prepare(spec, sources_);
    if (faster_links > 0) {
      // A system may give its devices a rate of its own, which is then the one to scale.
      answer.setup.device.system = member.baseline.setup.device.system;
      answer.setup.device.system.node.bandwidth *= faster_links;
    }
    Workload workload(answer.run, answer.setup);
    complete(answer, workload);
    return answer;
  }

  const StudySpec& study_;
  Sources sources_;
  std::vector<Member> members_;
  Metrics total_;
};

}  // namespace

Sensitivity sensitivity_of(const StudySpec& study) {
  const Mix mix(study);
  Sensitivity found = mix.baseline();
  Hardware hardware = mix.hardware();
  const Fields fields = fields_of(hardware);
  for (const std::string& key : resources_of(hardware, bool(mix.total().sent))) {
    if (key != study.hold_area) found.resources.push_back({key, fields.find(key)->print()});
  }
  constexpr std::size_t kFactors = kSensitivityFactors.size();
  tbb::parallel_for(std::size_t{0}, found.resources.size() * kFactors,
                    [&, token = sim::CancellationScope::current()](std::size_t index) {
                      const sim::CancellationScope scope(token);
                      Sensitivity::Resource& resource = found.resources[index / kFactors];
                      const double more = kSensitivityFactors[index % kFactors];
                      const bool delay = resource.key.ends_with(".latency") || resource.key == "mesh.hop";
                      resource.changes[index % kFactors] =
                          mix.change_of(resource.key, delay ? 1 / more : more);
                    });
  std::ranges::stable_sort(found.resources, std::greater{}, [](const Sensitivity::Resource& resource) {
    return resource.changes.back().speedup;
  });
  return found;
}

}  // namespace tilesim
