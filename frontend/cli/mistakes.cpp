#include "frontend/cli/mistakes.hpp"

#include <algorithm>
#include <filesystem>

namespace tilesim::cli {
namespace {

std::string flag_of(std::string_view key) {
  std::string flag = fmt::format("--{}", key);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

// Empty if nothing suggests itself.
std::string likely_meant(const Options& options, Words words, const std::string& word) {
  const std::size_t equals = word.find('=');
  const auto at = std::ranges::find(words, word);
  if (word.starts_with("--")) {
    std::string key(flag_in(word).substr(2));
    std::ranges::replace(key, '-', '_');
    const bool has_keys = std::ranges::count(options, Names::op, &Option::names) +
                              std::ranges::count(options, Names::op_or_file, &Option::names) >
                          0;
    if (has_keys && is_run_key(key) && find_option(options, flag_of(key)) == nullptr) return key + "=VALUE";
    if (key.find('.') != std::string::npos && find_option(options, "--set") != nullptr)
      return "--set " + key + "=VALUE";
    return key == "out" || key == "output" ? "> FILE" : "";
  }
  if (equals != std::string::npos && find_option(options, flag_of(flag_in(word))) != nullptr)
    return flag_of(flag_in(word)) + ' ' + word.substr(equals + 1);
  if (word.starts_with('-') || at == words.end()) return "";
  const Option* before = at - words.begin() >= 2 ? find_option(options, at[-2]) : nullptr;
  if (before != nullptr && before->takes == Takes::one_each && equals != std::string::npos)
    return before->name + ' ' + word;
  const bool lacks_model =
      find_option(options, "--model") != nullptr && std::ranges::count(words, "--model", flag_in) == 0;
  return lacks_model && equals == std::string::npos ? "--model " + word : "";
}

}  // namespace

InputError not_a_command(const Command& parent, const std::string& word) {
  if (word == "help" || word == "version")
    return InputError("unknown command '{0}'; did you mean '--{0}'?", word);
  std::vector<std::string> known;
  for (const Command* child : commands_in(parent)) known.emplace_back(child->name);
  if (!word.starts_with('-')) return unknown_name("command", word, known);
  return InputError("needs a command before '{}': {}", word, join(known, ", "));
}

InputError stray_word(const Command& command, const Options& options, Words words, const std::string& word) {
  const bool flag = word.starts_with('-');
  const std::string complaint = flag ? fmt::format("unknown option '{}'", flag_in(word))
                                     : fmt::format("unexpected argument '{}'", word);
  if (const std::string meant = likely_meant(options, words, word); !meant.empty())
    return InputError("{}; did you mean '{}'?", complaint, meant);
  if (!word.starts_with("--") && (!flag || word.size() <= 2))
    return InputError("{}; see {} --help", complaint, command.full_name());
  std::vector<std::string> known{"--help"};
  for (const Option& option : options) {
    if (!option.positional() && !option.heading.empty()) known.push_back(option.name);
  }
  return unknown_name("option", flag_in(word), known);
}

// CLI11 would take the next flag for the value.
void check_values_follow(const Options& options, Words words) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = words[at];
    const Option* option = find_option(options, word.substr(0, word.size() - (word.ends_with('=') ? 1 : 0)));
    if (option == nullptr || option->positional() || option->value.empty()) continue;
    const Option* next = at + 1 < words.size() ? find_option(options, flag_in(words[at + 1])) : nullptr;
    if (at + 1 == words.size() || (next != nullptr && !next->positional()))
      throw InputError("{0} needs a value: {0} {1}, {2}", option->name, option->value, option->help);
  }
}

void check_misplaced(const Options& options, const Arguments& arguments) {
  for (const std::string& text : arguments.set) {
    const Option* option = find_option(options, flag_of(flag_in(text)));
    if (option != nullptr && option->heading == "Workload")
      throw InputError("--set: '{}' is no figure of the device; use {}", flag_in(text), option->name);
  }
  for (const std::string& device : arguments.devices) {
    std::error_code ignored;
    if (device.find(',') != std::string::npos && !std::filesystem::exists(device, ignored))
      throw InputError("--hw: takes no list; did you mean '--hw {}'?", join(split(device, ','), " --hw "));
  }
}

}  // namespace tilesim::cli
