#include "workloads/run/run_spec.hpp"
#include "workloads/run/run.hpp"

#include <algorithm>

namespace tilesim {
void RunSpec::change(std::string_view key, std::string_view value) {
  std::string name = lower(trim(key));
  const std::string text(trim(value));
  if (name.find('.') == std::string::npos) std::ranges::replace(name, '-', '_');
  for (const auto& [option, member] : {std::pair<std::string_view, std::string*>{"hw", &hardware},
                                       {"profile", &profile},
                                       {"stack", &stack},
                                       {"stack_version", &stack_version},
                                       {"system", &system},
                                       {"model", &model},
                                       {"requests", &requests},
                                       {"workload", &workload},
                                       {"op", &op}}) {
    if (name != option) continue;
    *member = text;
    return;
  }
  if (name == "layer") {
    layer = at_place(name, [&] { return parse_flag(text); });
  } else if (name.starts_with("map.")) {
    map.push_back(fmt::format("{}={}", name.substr(name.find('.') + 1), text));
  } else if (is_run_key(name)) {
    std::erase_if(options, [&](const Setting& setting) { return setting.first == name; });
    options.emplace_back(name, text);
  } else {
    set.push_back(name + '=' + text);
  }
}

Settings RunSpec::changes() const {
  Settings settings;
  for (const std::string& text : set)
    settings.push_back(at_place("--set", [&] { return parse_setting(text); }));
  return settings;
}

}  // namespace tilesim
