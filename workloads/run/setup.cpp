#include "workloads/run/setup.hpp"

#include <algorithm>

#include "hw_models/devices/hardware_file.hpp"
#include "workloads/run/sources.hpp"

namespace tilesim {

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

}  // namespace tilesim
