#include "frontend/cli/completion.hpp"

#include <algorithm>
#include <set>

#include "frontend/cli/options.hpp"
#include "frontend/text/listing_text.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/run/run.hpp"
#include "workloads/run/setup.hpp"

namespace tilesim::cli {
namespace {

// As a shell would split it, with an empty last word after a space. A quote may be open at the end.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (letter == '\\' && quote != '\'') {
      if (++at < line.size() && line[at] != '\n') words.back() += line[at];
    } else if (quote != 0 ? letter == quote : letter == '\'' || letter == '"') {
      quote = quote != 0 ? '\0' : letter;
    } else if (quote != 0 || (letter != ' ' && letter != '\t' && letter != '\n')) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

std::optional<Catalog> presets_of(Names names) {
  if (names == Names::device) return device_catalog();
  if (names == Names::model) return model_catalog();
  if (names == Names::stack) return stack_catalog();
  if (names == Names::system) return system_catalog();
  if (names == Names::profile) return profile_catalog();
  return std::nullopt;
}

class Completer {
 public:
  explicit Completer(std::string word) : word_(std::move(word)) {}

  // `before` has the words between the program's name and the one to complete.
  std::string answer(std::span<const std::string> before) {
    command_ = &take_command(before);
    if (command_->options != nullptr) {
      options_ = command_->options();
      offer_arguments(before);
    } else if (word_.starts_with('-')) {
      offer("--help", "print the help");
      if (command_->name.empty()) offer("--version", "print the version");
    } else if (before.empty()) {
      for (const Command* child : commands_in(*command_)) offer(child->name, child->purpose);
    }
    return fmt::format("{}\t{}\n{}", kind_, word_, lines_);
  }

 private:
  std::string_view rest() const { return std::string_view(word_).substr(settled_); }

  void offer(std::string_view candidate, std::string_view meaning = "") {
    // A level's name comes from a file, and bash puts a candidate on the line as it is.
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 ||
             std::string_view("_-.=@+/").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    if (candidate.starts_with(rest()) && std::ranges::all_of(candidate, is_plain) &&
        offered_.emplace(candidate).second)
      lines_ += fmt::format("{}{}\t{}\n", word_.substr(0, settled_), candidate, meaning);
  }

  // Returns the option that waits for a value, if any.
  const Option* read(std::span<const std::string> before) {
    const Option* waiting = nullptr;
    for (const std::string& word : before) {
      if (word.starts_with('-')) {
        const std::size_t equals = word.find('=');
        waiting = find_option(options_, word.substr(0, equals));
        if (waiting == nullptr) continue;
        given_.insert(waiting->name);
        if (equals != std::string::npos) note(*waiting, word.substr(equals + 1));
        if (equals != std::string::npos || waiting->value.empty()) waiting = nullptr;
      } else if (waiting != nullptr) {
        note(*std::exchange(waiting, nullptr), word);
      } else if (const Option* option = next_positional()) {
        given_.insert(option->name);
        note(*option, word);
      }
    }
    return waiting;
  }

  // Keys depend on the device, model and op that the line names.
  void note(const Option& option, const std::string& word) {
    if (option.names == Names::device) device_ = word;
    if (option.names == Names::model) model_ = word;
    if (option.names != Names::op && option.names != Names::op_or_file) return;
    if (op_.empty()) op_ = word;
    given_.insert(word.substr(0, word.find('=') + 1));
  }

  const Option* next_positional() const {
    const auto found = std::ranges::find_if(options_, [&](const Option& option) {
      return option.positional() && (option.takes == Takes::list || !given_.contains(option.name));
    });
    return found == options_.end() ? nullptr : &*found;
  }

  void offer_arguments(std::span<const std::string> before) {
    if (const Option* waiting = read(before)) return offer_values(*waiting);
    if (const std::size_t equals = word_.find('='); word_.starts_with('-') && equals != std::string::npos) {
      settled_ = equals + 1;
      if (const Option* option = find_option(options_, word_.substr(0, equals))) offer_values(*option);
      return;
    }
    const Option* positional = word_.starts_with('-') ? nullptr : next_positional();
    if (positional != nullptr) offer_values(*positional);
    if (positional != nullptr && (positional->required || !lines_.empty())) return;
    for (const Option& option : options_) {
      const bool spent = option.takes == Takes::one && given_.contains(option.name);
      if (!option.positional() && !option.heading.empty() && !spent) offer(option.name, option.help);
    }
    offer("--help", "print the help");
  }

  void offer_names(const Option& option) {
    for (const std::string& choice : option.choices) offer(choice);
    if (const std::optional<Catalog> presets = presets_of(option.names)) {
      for (const std::string& name : presets->names()) offer(name);
    }
  }

  void offer_values(const Option& option) {
    offer_names(option);
    // Before the first letter, files would bury the presets.
    if (option.names == Names::file || (presets_of(option.names) && !rest().empty())) kind_ = "files";
    if (option.names == Names::folder) kind_ = "folders";
    if (option.names == Names::figure) offer_figures(option.value == "KEY" ? "" : "=");
    if (option.names == Names::setting) offer_settings(option.value.starts_with("KEY=VALUE"));
    if (option.names == Names::op || option.names == Names::op_or_file) offer_operator();
    if (option.names == Names::op_or_file && op_.empty()) kind_ = "files";
  }

  void offer_keys(const Fields& fields, std::string_view prefix, std::string_view suffix) {
    for (const Field& field : fields.all()) {
      const std::string key = fmt::format("{}{}{}", prefix, field.key, suffix);
      if (is_figure(field) && field.key != "architecture" && !given_.contains(key)) offer(key, field.meaning);
    }
  }

  // Where the line names no device or model that loads, those of a common one stand in.
  void offer_figures(std::string_view suffix) {
    const auto loaded = [](const auto& load, const std::string& name, const char* otherwise) {
      try {
        return load(name.empty() ? otherwise : name);
      } catch (const InputError&) {
        return load(otherwise);
      }
    };
    if (find_option(options_, "--hw") != nullptr ? command_->name != "measure" : command_->group == "hw") {
      Hardware hardware = loaded(load_hardware, device_, "h100");
      offer_keys(fields_of(hardware), "", suffix);
    }
    // These are hundreds, so they wait until their prefix is typed.
    if (subject_of(rest()) != Subject::hardware && subject_of(rest()) != Subject::model) {
      Setup setup = loaded([](const std::string& name) { return load_setup({name}); }, device_, "h100");
      offer_keys(fields_of(setup), "", suffix);
    }
    if (!suffix.empty() && (find_option(options_, "--model") != nullptr || command_->group == "model")) {
      Model model = loaded(load_model, model_, "llama-3-8b");
      offer_keys(fields_of(model), "model.", suffix);
    }
  }

  // KEY=A,B,C, or with `several_keys` KEY=A,KEY=B.
  void offer_settings(bool several_keys) {
    if (several_keys) settled_ += rest().rfind(',') + 1;
    const std::size_t equals = rest().find('=');
    const std::string key(rest().substr(0, equals));
    if (equals != std::string::npos) settled_ += rest().find_last_of("=,") + 1;
    for (const Option& option : options_) {
      if (option.heading != "Workload" && !presets_of(option.names)) continue;
      std::string name = option.name.substr(2);
      std::ranges::replace(name, '-', '_');
      if (equals == std::string::npos) offer(name + '=', option.help);
      if (equals != std::string::npos && name == key) offer_names(option);
    }
    if (equals != std::string::npos) return;
    offer_figures("=");
    offer_operator_keys();
  }

  void offer_operator_keys() {
    Run run{.op = lower(op_)};
    if (std::ranges::count(single_ops(), run.op) > 0) offer_keys(fields_of(run), "", "=");
  }

  void offer_operator() {
    if (op_.empty()) {
      for (const std::string& op : single_ops()) offer(op);
    } else if (const std::size_t equals = word_.find('='); equals != std::string::npos) {
      settled_ = equals + 1;
      for (const std::string& choice : choices_of(word_.substr(0, equals))) offer(choice);
    } else {
      offer_operator_keys();
    }
  }

  std::string word_;
  std::size_t settled_ = 0;  // the length of what precedes the value that is being typed: "--hw="
  const Command* command_ = nullptr;
  Options options_;
  std::set<std::string> given_;  // options, and an operator's keys with their =
  std::string device_, model_, op_;
  std::string_view kind_ = "words";
  std::set<std::string> offered_;
  std::string lines_;
};

}  // namespace

int complete(const Arguments& arguments) {
  const std::vector<std::string> words = words_of(arguments.line);
  if (words.size() > 1)
    fmt::print("{}", Completer(words.back()).answer({words.begin() + 1, words.end() - 1}));
  return kSuccess;
}

}  // namespace tilesim::cli
