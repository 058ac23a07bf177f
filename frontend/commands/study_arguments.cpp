#include "frontend/commands/study_arguments.hpp"

#include "frontend/commands/inputs.hpp"

namespace tilesim::cli {
namespace {

// Empty if the flags describe the study.
std::string study_file_of(const Arguments& arguments) {
  if (arguments.keys.empty()) return "";
  const std::string& word = arguments.keys.front();
  const bool op = std::ranges::count(known_ops(), lower(word)) > 0;
  std::error_code ignored;
  const bool file = lower(word).ends_with(".toml") || std::filesystem::exists(word, ignored);
  return file && !op ? word : "";
}

}  // namespace

StudySpec study_spec_of(const Arguments& arguments) {
  if (const std::string file = study_file_of(arguments); !file.empty()) {
    const std::string names = arguments.hardware + arguments.profile + arguments.stack +
                              arguments.stack_version + arguments.system + arguments.model +
                              arguments.requests + arguments.workload;
    if (arguments.keys.size() > 1 || !names.empty() || arguments.layer ||
        arguments.set.size() + arguments.options.size() + arguments.map.size() + arguments.vary.size() +
                arguments.study.size() >
            0) {
      throw InputError(
          "{} is the whole study, so only --out, --resume, --overwrite, --shard, --jobs, --objectives, "
          "--format and "
          "--report go with it",
          file);
    }
    return read_study(file);
  }
  StudySpec spec{spec_of(arguments)};
  for (const std::string& text : arguments.vary) {
    const auto [key, values] = at_place("--vary", [&] { return parse_setting(text); });
    spec.vary(key, split(values, ','));
  }
  for (const auto& [key, value] : arguments.study) spec.change(key, value);
  return spec;
}

Study study_of(const Arguments& arguments) {
  StudySpec spec = study_spec_of(arguments);
  if (!arguments.objectives.empty()) spec.change("objectives", arguments.objectives);
  const std::string origin = study_file_of(arguments);
  return origin.empty() ? Study(spec) : at_place(origin, [&] { return Study(spec); });
}

}  // namespace tilesim::cli
