// From arguments to the values that the simulator takes.
#pragma once

#include "frontend/commands/commands.hpp"
#include "frontend/commands/terminal.hpp"

namespace tilesim::cli {

inline Format format_of(const Arguments& arguments) {
  return arguments.format.empty() ? Format::table : parse_name<Format>(arguments.format, "--format");
}

// With the single operator that its words name, if any: "gemm", "m=512".
inline Question question_of(const Arguments& arguments) {
  Question question = arguments;
  for (const std::string& word : arguments.keys) {
    if (question.op.empty() && word.find('=') == std::string::npos) {
      question.op = word;
    } else {
      question.job.push_back(parse_setting(word));
    }
  }
  return question;
}

}  // namespace tilesim::cli
