// `measure`: prepares the work of tilesim-probe, whose exit status is then our own.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "frontend/commands/child_process.hpp"
#include "frontend/commands/inputs.hpp"
#include "frontend/commands/measure_torch.hpp"
#include "support/files.hpp"
#include "support/outputs.hpp"
#include "validate/chip_suite.hpp"
#include "validate/description.hpp"
#include "validate/harness/benchmark.hpp"
#include "validate/layer_shapes.hpp"
#include "validate/plain_shapes.hpp"

namespace tilesim::cli {
namespace {

constexpr auto kProbe = "tilesim-probe";

void check_measure_flags(const Arguments& arguments) {
  const bool model = !arguments.model.empty();
  const auto refuse = [](bool given, std::string flag, std::string_view reason) {
    std::ranges::replace(flag, '_', '-');
    if (given) throw InputError("--{} {}", flag, reason);
  };
  for (const auto& [key, text] : arguments.options) {
    refuse(key == "launch" || key == "clock_mhz" || key == "detail" || key == "logits", key,
           "does not go with measure, which times one layer in a CUDA graph at the GPU's own clock");
    refuse(key == "memory_reserve" || key == "sustained_s" || is_training_key(key), key,
           "is an input of simulations, not of measure");
    refuse(key == "cache" && arguments.describe, key, "does not go with --describe");
    refuse(key != "cache" && !model, key, "needs --model");
    refuse(key == "fusion" && parse_flag(text), key, "can only be off: the probe fuses nothing");
  }
  for (const auto& [flag, given] : {std::pair("layer", arguments.layer),
                                    {"requests", !arguments.requests.empty()},
                                    {"stack", !arguments.stack.empty()},
                                    {"set", !arguments.set.empty()},
                                    {"map", !arguments.map.empty()}}) {
    refuse(given && !model, flag, "needs --model");
  }
  for (const auto& [flag, given] :
       {std::pair("model", model), {"hw", !arguments.hardware.empty()}, {"resume", arguments.resume}}) {
    refuse(given && arguments.describe, flag, "does not go with --describe");
  }
  refuse(model && !arguments.shapes.empty(), "shapes", "does not go with --model");
  refuse(arguments.resume && arguments.overwrite, "resume", "does not go with --overwrite");
  refuse(model_settings(arguments.changes()).size() < arguments.set.size(), "set",
         "cannot change a real GPU; here its keys begin with 'model.'");
}

std::string model_shapes(const Arguments& arguments, const std::optional<Hardware>& hardware) {
  std::optional<ProbeStack> only;
  if (!arguments.stack.empty()) only = parse_name<ProbeStack>(arguments.stack, "--stack");
  std::vector<std::string> warnings;
  const Run run = parse_run(arguments, open_sources(), warnings);
  warn(warnings);
  const LayerShapes shapes = layer_shapes(run, hardware, only);
  for (const std::string& remark : shapes.left_out) warn("left out " + remark);
  return nameless_file(shapes.csv);
}

// `start` is given the program and its arguments, and returns an error number.
template <class Start>
void start_probe(std::vector<std::string> words, const Start& start) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::error_code ignored;
  const auto beside = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / kProbe;
  const std::string program = exists(beside, ignored) ? beside.string() : kProbe;
  const int error = start(program.c_str(), argv.data());
  if (error == 0) return;
  if (error != ENOENT || program != kProbe)
    throw std::runtime_error(fmt::format("cannot start {}: {}", program, std::strerror(error)));
  throw std::runtime_error(fmt::format(
      "{} is neither beside tilesim nor on PATH; it is built where nvcc (CUDA Toolkit 12 or 13) is found",
      kProbe));
}

// Returns its exit status.
int run_probe(std::vector<std::string> words) {
  pid_t child = 0;
  start_probe(std::move(words), [&](const char* program, char** argv) {
    return posix_spawnp(&child, program, nullptr, nullptr, argv, environ);
  });
  return wait_for(child, kProbe);
}

// A file that is given is the probe's own, from a machine that had no tilesim.
int describe_gpu(const Arguments& arguments, std::vector<std::string> words) {
  Outputs outputs(arguments.overwrite);
  outputs.claim(arguments.out, OutputKind::data);
  std::string draft = arguments.shapes;
  if (draft.empty()) {
    draft = nameless_file("");
    words.insert(words.end(), {"--describe", "--overwrite", "--out=" + draft});
    if (const int status = run_probe(std::move(words)); status != kSuccess) return status;
  }
  const Description description = finish_description(draft);
  outputs.write(arguments.out, description.text);
  warn(description.misses);
  return kSuccess;
}

// With the built-in suite as its shapes, unless that is the instrument's own.
Arguments with_suite(Arguments arguments) {
  if (arguments.suite.empty()) return arguments;
  if (!arguments.shapes.empty() || !arguments.model.empty() || arguments.describe)
    throw InputError("--suite does not go with --shapes, --model or --describe");
  if (parse_name<BuiltInSuite>(arguments.suite, "--suite") == BuiltInSuite::chip)
    arguments.shapes = nameless_file(chip_suite());
  return arguments;
}

}  // namespace

int measure(const Arguments& typed) {
  const Arguments arguments = with_suite(typed);
  if (instrument_of(arguments) == Instrument::torch) measure_with_torch(arguments);
  check_measure_flags(arguments);
  std::optional<Hardware> hardware;
  if (!arguments.hardware.empty()) hardware = load_setup({arguments.hardware}).device.hardware;

  std::vector<std::string> words{kProbe};
  // Joined by =, a value that starts with dashes is still a value.
  const auto pass = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) words.push_back(fmt::format("--{}={}", flag, value));
  };
  pass("device", arguments.device);
  if (arguments.describe) return describe_gpu(arguments, std::move(words));
  pass("out", arguments.out);
  if (!arguments.model.empty()) pass("shapes", model_shapes(arguments, hardware));
  if (!arguments.shapes.empty()) pass("shapes", nameless_file(plain_shapes(arguments.shapes)));
  pass("shapes-name", arguments.shapes);
  // The probe sees only a copy of the shapes, and none of the other files that were read.
  if (was_read(arguments.out))
    throw InputError("{}: this command reads it; choose another name", arguments.out);
  pass("hardware", arguments.hardware);
  for (const auto& [key, text] : arguments.options) {
    if (key == "cache") pass(key, std::string(name_of(parse_name<CacheState>(text, "--cache"))));
  }
  if (arguments.resume) words.emplace_back("--resume");
  if (arguments.overwrite) words.emplace_back("--overwrite");
  // The probe takes this process over, so that signals reach it too.
  start_probe(std::move(words),
              [](const char* program, char** argv) { return execvp(program, argv) < 0 ? errno : 0; });
  return kSuccess;
}

}  // namespace tilesim::cli
