#include "host/options.hpp"

#include <getopt.h>

#include <charconv>
#include <filesystem>
#include <map>
#include <set>

#include "host/errors.hpp"

namespace tilesim::probe {
namespace {

using Flags = std::map<std::string, std::string>;
using Names = std::set<std::string>;

constexpr option kFlags[] = {{"out", required_argument},
                             {"shapes", required_argument},
                             {"shapes-name", required_argument},
                             {"hardware", required_argument},
                             {"device", required_argument},
                             {"cache", required_argument},
                             {"resume", no_argument},
                             {"overwrite", no_argument},
                             {"describe", no_argument},
                             {"self-test", no_argument},
                             {"once", no_argument},
                             {"steady", no_argument},
                             {"help", no_argument},
                             {}};

Flags read_flags(int argc, char* const* argv) {
  Flags flags;
  optind = 0;
  for (int index = 0, found = 0; (found = getopt_long(argc, argv, "+:h", kFlags, &index)) != -1;) {
    const std::string last = argv[optind - 1];
    if (found == '?') {
      throw BadInput("unknown argument " +
                     (optopt == 0 ? last : std::string{'-', static_cast<char>(optopt)}) + "; see --help");
    }
    const std::string name =
        found == ':' ? last : std::string("--") + (found == 'h' ? "help" : kFlags[index].name);
    const std::string value = optarg == nullptr ? "" : optarg;
    // getopt would take the next flag for the value that is missing.
    if (found == ':' || (optarg != nullptr && (value.empty() || (value == last && value.starts_with("--")))))
      throw BadInput(name + " needs a value");
    if (!flags.emplace(name, value).second) throw BadInput(name + " is given twice");
  }
  if (optind < argc) throw BadInput(std::string("unknown argument ") + argv[optind] + "; see --help");
  return flags;
}

Mode find_mode(const Flags& flags) {
  if (flags.contains("--help")) return Mode::kHelp;
  const std::map<std::string, std::pair<Mode, Names>> modes{
      {"--describe", {Mode::kDescribe, {"--out", "--overwrite", "--device"}}},
      {"--self-test", {Mode::kSelfTest, {"--device"}}},
      {"--once", {Mode::kOnce, {"--shapes", "--device", "--cache", "--steady"}}}};
  for (const auto& [name, mode] : modes) {
    if (!flags.contains(name)) continue;
    for (const auto& flag : flags) {
      if (flag.first != name && !mode.second.contains(flag.first)) {
        throw BadInput(flag.first + " does not go with " + name);
      }
    }
    return mode.first;
  }
  if (flags.contains("--steady")) throw BadInput("--steady needs --once");
  return Mode::kMeasure;
}

}  // namespace

Options parse_options(int argc, char* const* argv) {
  Flags flags = read_flags(argc, argv);
  Options options;
  options.mode = find_mode(flags);
  if (options.mode == Mode::kHelp) return options;
  options.out = flags["--out"];
  options.shapes = flags["--shapes"];
  options.shapes_name = flags.contains("--shapes-name") ? flags["--shapes-name"] : options.shapes;
  options.steady = flags.contains("--steady");
  options.hardware = flags["--hardware"];
  options.resume = flags.contains("--resume");
  options.overwrite = flags.contains("--overwrite");
  if (const std::string& text = flags["--device"]; !text.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), options.device);
    if (error != std::errc{} || *end != '\0' || options.device < 0) {
      throw BadInput("--device is " + text + "; expected a GPU's number, from 0");
    }
  }
  if (const std::string& text = flags["--cache"]; !text.empty()) {
    if (text != "cold" && text != "warm") throw BadInput("--cache is " + text + "; expected cold or warm");
    options.warm = text == "warm";
  }
  if (options.resume && options.overwrite) throw BadInput("--resume does not go with --overwrite");
  if (options.out.empty() && (options.mode == Mode::kMeasure || options.mode == Mode::kDescribe)) {
    throw BadInput("--out is required; see --help");
  }
  return options;
}

void check_paths(const Options& options) {
  namespace fs = std::filesystem;
  if (options.hardware.ends_with(".toml") && !fs::is_regular_file(options.hardware)) {
    throw BadInput("there is no hardware file " + options.hardware + "; --describe writes one");
  }
  if (options.out.empty()) return;
  if (!fs::is_directory(fs::absolute(options.out).parent_path())) {
    throw BadInput("the folder of " + options.out + " does not exist");
  }
  if (!fs::exists(options.out)) return;
  if (fs::is_directory(options.out)) throw BadInput(options.out + " is a folder");
  if (std::error_code unreadable; fs::equivalent(options.out, options.shapes, unreadable)) {
    throw BadInput("--out and --shapes are the same file");
  }
  if (!options.resume && !options.overwrite) {
    throw BadInput(options.out + " exists; pass --overwrite" +
                   (options.mode == Mode::kMeasure ? " or --resume" : ""));
  }
}

const char* usage() {
  return R"(Times CUDA kernels on this machine's GPU, in tilesim's measurement format.

  tilesim-probe --out FILE.csv [--shapes FILE.csv] [--hardware H] [--resume | --overwrite] [--cache C]
  tilesim-probe --describe --out FILE.toml [--overwrite]
  tilesim-probe --once [--steady] [--shapes FILE.csv] [--cache C]
  tilesim-probe --self-test

  --out FILE          Where the results go
  --shapes FILE.csv   The rows to time, as plain CSV. Default: a quick suite of a Llama-like layer's kernels
  --shapes-name NAME  What messages call that file, if it is a copy
  --hardware H        The `hardware` column: a preset or a TOML file. Default: this GPU's preset
  --resume            Keep the rows that --out already has, and measure the rest
  --overwrite         Replace --out if it exists
  --cache cold|warm   Whether each call has other operands, or the same. Default: the row's `cache`, else cold
  --device N          Which GPU, in any mode. Default: 0
  --describe          Write a hardware file from the device's properties and microbenchmarks
  --once              For Nsight Compute: launch each row once, in an NVTX range named "row N"
  --steady            With --once: launch it in the state that it is timed in. Needs ncu --cache-control none
  --self-test         Check every kernel, then time one row

Exit status: 0 for success, 2 for bad input, 1 for anything else, such as no GPU or a wrong result.
)";
}

}  // namespace tilesim::probe
