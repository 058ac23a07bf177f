#include "frontend/cli/reference.hpp"

#include "frontend/cli/options.hpp"
#include "frontend/commands/terminal.hpp"
#include "frontend/json/json.hpp"
#include "workloads/run/answer.hpp"

namespace tilesim::cli {
namespace {

void add_commands(Json& all, const Command& parent) {
  for (const Command* command : commands_in(parent)) {
    if (command->options == nullptr) {
      add_commands(all, *command);
      continue;
    }
    Json& json = all[command->full_name()] = {{"purpose", command->purpose}, {"options", Json::array()}};
    for (const Option& option : command->options()) {
      if (option.heading.empty()) continue;
      json["options"].push_back({{"name", option.name},
                                 {"value", option.value},
                                 {"help", option.help},
                                 {"choices", option.choices},
                                 {"heading", option.heading}});
    }
  }
}

Json meanings_json(const Fields& fields) {
  Json json = Json::object();
  for (const Field& field : fields.all()) json[field.key] = field.meaning;
  return json;
}

}  // namespace

int reference(const Arguments& /*arguments*/) {
  Json json;
  std::span<const std::string> no_words;
  add_commands(json["commands"], take_command(no_words));
  for (const std::string& op : single_ops()) {
    Run run{.op = op};
    json["operators"][op] = meanings_json(fields_of(run));
  }
  Setup setup = load_setup({"h100-sxm"});
  Model model = load_model("deepseek-v3");
  json["hardware"] = meanings_json(fields_of(setup.device.hardware));
  json["setup"] = meanings_json(fields_of(setup));
  json["model"] = meanings_json(fields_of(model));
  print(json_text(json));
  return kSuccess;
}

}  // namespace tilesim::cli
