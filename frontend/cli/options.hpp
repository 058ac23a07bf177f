// Ways to declare an option, and the options that several commands share.
#pragma once

#include "frontend/cli/grammar.hpp"

namespace tilesim::cli {

Option text_option(const char* name, const char* value, std::string help, std::string Arguments::*member,
                   Names names = Names::nothing);
Option list_option(const char* name, const char* value, std::string help,
                   std::vector<std::string> Arguments::*member, Names names, Takes takes = Takes::one_each);
Option count_option(const char* name, std::string help, Count Arguments::*member, Count least = INT64_MIN,
                    Count most = INT64_MAX);
Option switch_option(const char* name, std::string help, bool Arguments::*member);
Option required(Option option);
Option one_of(std::vector<std::string> choices, Option option);

template <class Enum>
std::vector<std::string> choices_of() {
  const auto all = names_of(Enum{});
  return {all.begin(), all.end()};
}
// Of a key of a run, where they are a closed set.
std::vector<std::string> choices_of(std::string_view key);

// The ops that `kernel` takes.
std::vector<std::string> single_ops();

// Options and lists of them, in order.
template <class... Parts>
Options listed(Parts... parts) {
  Options all;
  const auto add = [&]<class Part>(Part& part) {
    if constexpr (std::is_same_v<Part, Option>) {
      all.push_back(std::move(part));
    } else {
      all.insert(all.end(), std::make_move_iterator(part.begin()), std::make_move_iterator(part.end()));
    }
  };
  (add(parts), ...);
  return all;
}

Option hw_option();
Option model_option();
Option set_option();
Option map_option();
Option format_option();
Option report_option();
Option overwrite_option();
Option stack_version_option();
// The stack, system and profile, and --set.
Options setup_options();
// --model, and what shapes its step.
Options model_options();
// The same, or a file in its place.
Options workload_options();
// A step's keys as flags: all, or only those named.
Options key_options(std::initializer_list<std::string_view> only = {});
// The keys of a server's load as flags, with or without those that a step has too.
Options serving_options(bool with_shared = false);

// All that `run` and `kernel` can print and write.
Options output_options();

}  // namespace tilesim::cli
