#include "study/searches/sensitivity.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "sim/cancellation.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim {
namespace {

std::vector<std::string> resources_of(const Answer& baseline) {
  std::vector<std::string> keys{"cores", "clock", "matrix.rate", "vector.rate", "sfu.rate", "core.port"};
  const Hardware& hardware = baseline.setup.device.hardware;
  if (!hardware.core.sequential) keys.emplace_back("core.in_flight");
  for (const MemoryLevel& level : hardware.levels) {
    keys.insert(keys.end(), {level.name + ".capacity", level.name + ".bandwidth"});
    if (level.latency(hardware.clock)) keys.push_back(level.name + ".latency");
  }
  if (baseline.outcome.result.total.sent) keys.emplace_back("link.bandwidth");
  keys.emplace_back("power.limit");
  return keys;
}

Sensitivity::Change change_of(RunSpec spec, const Sources& sources, const Answer& baseline,
                              const std::string& key, double factor) {
  try {
    spec.change(key, fmt::format("x{}", factor));
    Answer answer = prepare(spec, sources);
    Device& device = answer.setup.device;
    if (key == "link.bandwidth") {
      // A system may give its devices a rate of its own, which is then the one to scale.
      device.system = baseline.setup.device.system;
      device.system.node.bandwidth *= factor;
    }
    Workload workload(answer.run, answer.setup);
    complete(answer, workload);
    const Metrics& total = answer.outcome.result.total;
    return {factor,
            total.time,
            baseline.outcome.result.total.time / total.time,
            total.energy,
            area_of(device.hardware) - area_of(baseline.setup.device.hardware),
            std::string(total.bound(device.hardware)),
            answer.capacity.fits};
  } catch (const InputError& error) {
    return {.factor = factor, .note = error.what()};
  }
}

}  // namespace

Sensitivity sensitivity_of(const RunSpec& spec) {
  const Sources sources = open_sources();
  Sensitivity found{ask(spec, sources)};
  Hardware hardware = found.baseline.setup.device.hardware;
  const Fields fields = fields_of(hardware);
  for (const std::string& key : resources_of(found.baseline))
    found.resources.push_back({key, fields.find(key)->print()});
  constexpr std::size_t kFactors = kSensitivityFactors.size();
  tbb::parallel_for(std::size_t{0}, found.resources.size() * kFactors,
                    [&, token = sim::CancellationScope::current()](std::size_t index) {
                      const sim::CancellationScope scope(token);
                      Sensitivity::Resource& resource = found.resources[index / kFactors];
                      const double more = kSensitivityFactors[index % kFactors];
                      resource.changes[index % kFactors] =
                          change_of(spec, sources, found.baseline, resource.key,
                                    resource.key.ends_with(".latency") ? 1 / more : more);
                    });
  std::ranges::stable_sort(found.resources, std::greater{}, [](const Sensitivity::Resource& resource) {
    return resource.changes.back().speedup;
  });
  return found;
}

}  // namespace tilesim
