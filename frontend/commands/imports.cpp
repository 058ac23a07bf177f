// `import`, and `validate` of a trace. Both start the Python importers.
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cstring>

#include "frontend/commands/child_process.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/commands/inputs.hpp"
#include "frontend/commands/terminal.hpp"
#include "frontend/json/recording_json.hpp"
#include "frontend/report/report.hpp"
#include "frontend/text/recording_text.hpp"
#include "support/files.hpp"
#include "support/limits.hpp"
#include "support/outputs.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim::cli {
namespace {

// Returns the path of a workload file. `recorded_on` replaces the device that a trace names.
std::string run_importer(const Arguments& arguments, const std::string& recorded_on,
                         std::vector<std::string> flags) {
  if (arguments.model.empty() && !arguments.options.empty())
    throw InputError("{} goes with --model", flag_of_key(arguments.options.front().first));
  std::vector<std::string> words = python_command("tilesim-import");
  Settings given{{"file", arguments.paths.front()},
                 {"tilesim", this_program().string()},
                 {"hw", recorded_on},
                 {"model", arguments.model},
                 {"device", arguments.device}};
  given.insert(given.end(), arguments.options.begin(), arguments.options.end());
  for (const auto& [key, text] : given) {
    if (!text.empty()) words.push_back(fmt::format("{}={}", flag_of_key(key), text));
  }
  words.insert(words.end(), flags.begin(), flags.end());

  std::string printed = nameless_file("");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, printed.c_str(), O_WRONLY, 0);
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, words.front().c_str(), &files, nullptr, argv_of(words).data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0)
    throw std::runtime_error(fmt::format("cannot start {}: {}; set TILESIM_PYTHON to Python 3.10 or later",
                                         words.front(), std::strerror(failure)));
  const int status = wait_for(child, "the importer");
  const std::string cause = status == kBadInput ? read_text(printed) : "";
  if (!cause.empty()) throw InputError("{}", cause);
  if (status != kSuccess) throw std::runtime_error("the importer failed");
  return printed;
}

// Its errors name the user's file, and not the importer's.
template <class Work>
auto of_imported(const std::string& path, const Arguments& arguments, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    const std::string_view cause = error.what();
    if (!cause.starts_with(path)) throw;
    throw InputError("{}: cannot be simulated{}", arguments.paths.front(), cause.substr(path.size()));
  }
}

std::shared_ptr<const WorkloadFile> read_imported(const std::string& path, const Arguments& arguments) {
  return of_imported(path, arguments, [&] { return open_sources().workload(path); });
}

void keep_input(const std::string& output, const Arguments& arguments) {
  std::error_code ignored;
  if (std::filesystem::equivalent(output, arguments.paths.front(), ignored))
    throw InputError("{}: is an input of this command", output);
}

// A hardware file is named from any folder.
std::string recorded_device(const std::string& hardware) {
  if (hardware.empty()) return "";
  const std::string name = load_setup({hardware}).device.hardware.name;
  return std::filesystem::is_regular_file(hardware) ? std::filesystem::absolute(hardware).string() : name;
}

}  // namespace

int import_file(const Arguments& arguments) {
  Outputs outputs(arguments.overwrite);
  keep_input(arguments.out, arguments);
  outputs.claim(arguments.out, OutputKind::data);
  const auto file = read_imported(run_importer(arguments, recorded_device(arguments.hardware),
                                               {fmt::format("--devices={}", arguments.device_count)}),
                                  arguments);
  outputs.write(arguments.out, file->text);
  warn(file->notes);
  print(import_text(*file, arguments.out));
  return kSuccess;
}

int validate_trace(const Arguments& arguments) {
  const Format format = format_of(arguments);
  if (arguments.paths.size() > 1 || !arguments.ncu.empty())
    throw InputError("a trace is validated alone, with no other file");
  Outputs outputs(arguments.overwrite);
  keep_input(arguments.report, arguments);
  outputs.claim(arguments.report, OutputKind::report);
  RunSpec spec = arguments;
  spec.model.clear();
  spec.options.clear();
  spec.workload = run_importer(arguments, recorded_device(arguments.hardware), {"--every-device"});
  const auto file = read_imported(spec.workload, arguments);
  if (file->recorded.empty())
    throw InputError("{}: is a program, and has no measured times; tilesim import takes it",
                     arguments.paths.front());
  if (spec.hardware.empty()) spec.hardware = file->recorded_on;
  std::optional<Answer> answer;
  if (std::ranges::any_of(file->recorded, &RecordedRuns::simulated)) {
    if (spec.hardware.empty()) throw InputError("{}: {}", arguments.paths.front(), file->notes.front());
    answer = of_imported(spec.workload, arguments, [&] { return ask(spec, open_sources()); });
  }
  warn(file->notes);
  constexpr Count kUsuallyListed = 10;
  const Json json = recording_json(*file, answer, arguments.worst < 0 ? kUsuallyListed : arguments.worst);
  if (!arguments.report.empty()) {
    Json drawn = json;
    drawn["timelines"] = recording_timelines_json(*file, answer);
    outputs.write(arguments.report, recording_report(drawn));
  }
  if (format == Format::json) print(json_text(json));
  if (format == Format::csv) print(csv_text(json["ops"]));
  if (format == Format::table) print(recording_text(json));
  return kSuccess;
}

}  // namespace tilesim::cli
