#include "workloads/run/setup.hpp"

#include <algorithm>

#include "hw_models/devices/hardware_file.hpp"
#include "workloads/run/sources.hpp"

namespace tilesim {
namespace {

// What leaving a device out of the fit has cost; docs/accuracy.md has the trials.
constexpr double kCarryOverPct = 8;
constexpr double kUnfittedPct = 25;

}  // namespace

Setup load_setup(const RunSpec& choice) { return Sources().setup(choice); }

Subject subject_of(std::string_view key, const Hardware& hardware) {
  const std::string_view table = key.substr(0, key.find('.'));
  if (table == key || hardware.has_level(table)) return Subject::hardware;
  if (table == "model") return Subject::model;
  if (table == "profile") return Subject::profile;
  if (table == "stack") return Subject::stack;
  return table == "node" || table == "network" ? Subject::system : Subject::hardware;
}

Settings settings_of(Subject subject, const Settings& settings, const Hardware& hardware) {
  const bool prefixed = subject != Subject::hardware && subject != Subject::system;
  Settings own;
  for (const auto& [key, value] : settings) {
    if (subject_of(key, hardware) == subject)
      own.emplace_back(key.substr(prefixed ? key.find('.') + 1 : 0), value);
  }
  return own;
}

Fields fields_of(Setup& setup) {
  Fields fields = fields_of(setup.device.hardware);
  const auto add = [&](const Fields& part, const std::string& prefix) {
    for (Field field : part.all()) {
      field.key.insert(0, prefix);
      if (subject_of(field.key, setup.device.hardware) != Subject::hardware) fields.add(std::move(field));
    }
  };
  add(fields_of(setup.device.profile), "profile.");
  add(fields_of(setup.stack), "stack.");
  add(fields_of(setup.device.system), "");
  return fields;
}

Basis basis_of(const Result& result, const Device& device) {
  const Hardware& hardware = device.hardware;
  EnumArray<Family, Seconds> times{};
  Seconds communicating;
  Seconds total;
  for (const OpResult& op : result.ops) {
    if (!op.algorithm.empty()) communicating += op.metrics.busy;
    for (const KernelResult& kernel : op.kernels) times[kernel.family] += kernel.metrics.busy;
    total += op.metrics.busy;
  }

  // Each family's error counts by its share of the time, and the largest share names the footing.
  Basis basis;
  const auto is_own = [&](const Evidence& evidence) {
    return evidence.device == hardware.name && hardware.changes.empty();
  };
  const auto count_error = [&](const Evidence& evidence, Seconds time) {
    const double measured = std::max(evidence.fitted_pct, evidence.cross_validated_pct);
    const double error =
        evidence.device.empty() ? kUnfittedPct : measured + (is_own(evidence) ? 0 : kCarryOverPct);
    basis.expected_error_pct += error * (time / total);
  };
  for (const Family family : all_values<Family>())
    count_error(device.profile.evidence[family], times[family]);
  count_error(device.profile.link_evidence, communicating);
  const auto largest = static_cast<Family>(std::ranges::max_element(times) - times.data());
  const bool links_lead = communicating > times[largest];
  const Evidence& main = links_lead ? device.profile.link_evidence : device.profile.evidence[largest];
  const std::string& relative =
      links_lead ? main.device : device.profile.evidence[relative_of(largest)].device;
  std::string source = "parameters fitted on " + main.device;
  if (main.device.empty()) {
    source = relative.empty()
                 ? "parameters set by hand"
                 : fmt::format("the {} parameters of {}", name_of(relative_of(largest)), relative);
  }
  if (!hardware.changes.empty()) {
    basis.footing = Footing::changed;
    basis.account = fmt::format("{}, with {} changed", source, join(hardware.changes, ", "));
  } else if (main.device.empty()) {
    basis.account = source + ", which no measurement of these kernels backs";
  } else {
    basis.footing = is_own(main) ? Footing::fitted : Footing::inherited;
    basis.account = is_own(main) ? "parameters fitted on this device" : source + ", and inherited from it";
  }
  if (!main.device.empty() && main.cross_validated_pct == 0)
    basis.account += "; the fit was not cross-validated";
  return basis;
}

}  // namespace tilesim
