// From arguments to the values that the simulator takes.
#pragma once

#include "frontend/commands/commands.hpp"
#include "frontend/commands/terminal.hpp"

namespace tilesim::cli {

inline Format format_of(const Arguments& arguments) {
  return arguments.format.empty() ? Format::table : parse_name<Format>(arguments.format, "--format");
}

// With the single operator that its words name, if any: "gemm", "m=512".
inline RunSpec spec_of(const Arguments& arguments) {
  RunSpec spec = arguments;
  for (const std::string& word : arguments.keys) {
    if (spec.op.empty() && word.find('=') == std::string::npos) {
      spec.op = word;
    } else {
      spec.options.push_back(parse_setting(word));
    }
  }
  return spec;
}

}  // namespace tilesim::cli
