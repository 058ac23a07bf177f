#include "frontend/commands/measure_torch.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "frontend/commands/child_process.hpp"
#include "frontend/commands/inputs.hpp"
#include "workloads/models/model_file.hpp"

namespace tilesim::cli {
namespace {

constexpr auto kTorchRunKeys = names("launch", "cache", "phase", "batch", "seq", "context", "window",
                                     "attention", "logits", "dtype", "weight_dtype", "kv_dtype");
// The only changes to a model that a row can record.
constexpr auto kTorchModelKeys =
    names("layers", "hidden", "heads", "kv_heads", "head_dim", "intermediate", "vocab");

bool has_probe() {
  const char* path = std::getenv("PATH");
  std::vector<std::string> folders = split(path == nullptr ? "" : path, ':');
  folders.push_back(this_program().parent_path().string());
  return std::ranges::any_of(folders, [](const std::string& folder) {
    return access((folder + "/tilesim-probe").c_str(), F_OK) == 0;
  });
}

void check_torch_flags(const Arguments& arguments) {
  const auto refuse = [](bool given, const std::string& key) {
    if (given) throw InputError("{} does not go with --with torch", flag_of_key(key));
  };
  refuse(arguments.describe, "describe");
  refuse(!arguments.stack.empty(), "stack");
  refuse(!arguments.map.empty(), "map");
  refuse(!arguments.requests.empty(), "requests");
  for (const auto& [key, text] : arguments.options) refuse(std::ranges::count(kTorchRunKeys, key) == 0, key);
  if (arguments.resume && arguments.overwrite) throw InputError("--resume does not go with --overwrite");
  if (!arguments.model.empty() && !arguments.shapes.empty())
    throw InputError("--shapes does not go with --model");
  if (!arguments.hardware.empty()) load_setup({arguments.hardware});
}

// The sizes that --set gives, with any scale worked out.
Settings changed_sizes(const Arguments& arguments) {
  if (arguments.set.empty()) return {};
  if (arguments.model.empty()) throw InputError("--set needs --model");
  Settings sizes = model_settings(arguments.changes());
  const auto is_size = [](const Setting& one) { return std::ranges::count(kTorchModelKeys, one.first) > 0; };
  if (sizes.size() < arguments.set.size() || !std::ranges::all_of(sizes, is_size)) {
    throw InputError("--set: with torch, its keys are model.{}",
                     join({kTorchModelKeys.begin(), kTorchModelKeys.end()}, ", model."));
  }
  Model model = load_model(arguments.model);
  change_model(model, sizes);
  const Fields fields = fields_of(model);
  for (auto& [key, text] : sizes) text = fields.find(key)->print();
  return sizes;
}

}  // namespace

Instrument instrument_of(const Arguments& arguments) {
  if (!arguments.with.empty()) return parse_name<Instrument>(arguments.with, "--with");
  if (arguments.describe || has_probe()) return Instrument::probe;
  warn("there is no tilesim-probe, which is built where nvcc is found, so this is --with torch");
  return Instrument::torch;
}

void measure_with_torch(const Arguments& arguments) {
  check_torch_flags(arguments);
  std::vector<std::string> words = python_command("tilesim-torch");
  Settings flags{{"tilesim", this_program().string()}, {"out", arguments.out},
                 {"shapes", arguments.shapes},         {"hardware", arguments.hardware},
                 {"device", arguments.device},         {"model", arguments.model}};
  for (const auto& [key, text] : arguments.options) flags.emplace_back(key, lower(text));
  for (const Setting& size : changed_sizes(arguments)) flags.push_back(size);
  for (const auto& [key, text] : flags) {
    if (!text.empty()) words.push_back(fmt::format("{}={}", flag_of_key(key), text));
  }
  if (arguments.layer) words.emplace_back("--layer");
  if (arguments.resume) words.emplace_back("--resume");
  if (arguments.overwrite) words.emplace_back("--overwrite");

  execvp(words.front().c_str(), argv_of(words).data());
  throw std::runtime_error(fmt::format("cannot start {}: {}; set TILESIM_PYTHON to a Python that has PyTorch",
                                       words.front(), std::strerror(errno)));
}

}  // namespace tilesim::cli
