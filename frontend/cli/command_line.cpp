// The only file that sees CLI11, which is slow to compile.
#include "frontend/cli/command_line.hpp"

#include <CLI/CLI.hpp>

#include "frontend/cli/mistakes.hpp"

namespace tilesim::cli {
namespace {

bool asks_for_help(Words words) {
  return std::ranges::any_of(words, [](const std::string& word) { return word == "-h" || word == "--help"; });
}

// CLI11 indents a description's later lines, but does not break them.
std::string wrapped(std::string text) {
  constexpr std::size_t kWidth = 70;  // beside 30 columns of names
  for (std::size_t start = 0; text.size() - start > kWidth;) {
    const std::size_t space = text.rfind(' ', start + kWidth);
    if (space == std::string::npos || space < start) break;
    text[space] = '\n';
    start = space + 1;
  }
  return text;
}

CLI::Option* declare(CLI::App& app, const Option& option) {
  CLI::Option* declared = option.value.empty()
                              ? app.add_flag(option.name)
                              : app.add_option(option.name)->type_name(std::string(option.value));
  if (option.takes == Takes::list) declared->expected(1, -1)->allow_extra_args();
  return declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

std::string help_of(const Command& command) {
  CLI::App app{std::string(command.purpose), command.full_name()};
  app.set_help_flag("-h,--help", "print this help");
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  std::string examples(command.examples);
  if (command.name.empty()) app.add_flag("--version")->description("print the version");
  if (command.options == nullptr) {
    app.require_subcommand(1);
    for (const Command* child : commands_in(command)) {
      app.add_subcommand(std::string(child->name), std::string(child->purpose))->group("Commands");
      if (command.examples.empty()) examples += child->examples;
    }
  } else {
    for (const Option& option : command.options()) {
      declare(app, option)
          ->description(wrapped(option.help + (option.takes == Takes::one_each ? "; repeatable" : "")))
          ->group(std::string(option.heading))
          ->required(option.required);
    }
  }
  return app.footer("Examples:" + examples)->help();
}

// The program or a group, with no command of theirs.
int without_command(const Command& parent, Words words) {
  if (words.empty()) {
    fmt::print(stderr, "{}", help_of(parent));
    return kBadInput;
  }
  if (words.front() == "--version" && parent.name.empty()) {
    fmt::print("tilesim " TILESIM_VERSION "\n");
    return kSuccess;
  }
  throw not_a_command(parent, words.front());
}

Arguments parse(const Command& command, Words words) {
  const Options options = command.options();
  check_values_follow(options, words);
  CLI::App app;
  app.allow_extras()->set_help_flag();
  std::vector<std::pair<const Option*, const CLI::Option*>> declared;
  for (const Option& option : options) {
    // CLI11 compares each option with all the others, so declaring them all would take longer than a run.
    if (option.positional() || option.required || std::ranges::count(words, option.name, flag_in) > 0)
      declared.emplace_back(&option, declare(app, option));
  }
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    throw InputError("{}; see {} --help", error.what(), command.full_name());
  }
  // A misspelt flag explains a missing one better than the other way round.
  for (const std::string& word : app.remaining()) {
    if (word != "--") throw stray_word(command, options, words, word);
  }

  Arguments arguments;
  for (const auto& [option, parsed] : declared) {
    if (option->required && parsed->empty()) {
      throw InputError("needs {}{}: {}", option->positional() ? "" : option->name + ' ', option->value,
                       option->help);
    }
    if (option->takes == Takes::one && !option->value.empty() && parsed->count() > 1)
      throw InputError("{}: is given twice", option->name);
    for (const std::string& text : parsed->results())
      at_place(option->name, [&, &store = option->store] { store(arguments, text); });
  }
  check_misplaced(options, arguments);
  return arguments;
}

}  // namespace

int execute(Words words) {
  const Command& command = take_command(words);
  if (asks_for_help(command.options == nullptr ? words.first(std::min<std::size_t>(1, words.size()))
                                               : words)) {
    fmt::print("{}", help_of(command));
    return kSuccess;
  }
  return command.options == nullptr ? without_command(command, words) : command.action(parse(command, words));
}

}  // namespace tilesim::cli
