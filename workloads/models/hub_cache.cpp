#include "workloads/models/hub_cache.hpp"

#include <cstdlib>

#include "support/files.hpp"
#include "support/text.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> config_in(const fs::path& repository) {
  std::error_code ignored;
  if (const fs::path main = repository / "refs/main"; fs::is_regular_file(main, ignored)) {
    fs::path config = repository / "snapshots" / trim(read_text(main)) / "config.json";
    if (fs::exists(config, ignored)) return config;
  }
  std::optional<fs::path> newest;
  for (const fs::directory_entry& snapshot : fs::directory_iterator(repository / "snapshots", ignored)) {
    const fs::path config = snapshot.path() / "config.json";
    if (!fs::exists(config, ignored)) continue;
    if (!newest || fs::last_write_time(config, ignored) > fs::last_write_time(*newest, ignored))
      newest = config;
  }
  return newest;
}

}  // namespace

fs::path hub_cache() {
  for (const auto& [variable, below] : {std::pair{"HF_HUB_CACHE", ""},
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "hub"},
                                        {"XDG_CACHE_HOME", "huggingface/hub"},
                                        {"HOME", ".cache/huggingface/hub"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below;
  }
  return {};
}

std::optional<fs::path> cached_config(std::string_view id) {
  const std::string wanted = "models--" + join(split(lower(id), '/'), "--");
  std::error_code ignored;
  for (const fs::directory_entry& repository : fs::directory_iterator(hub_cache(), ignored)) {
    if (lower(repository.path().filename().string()) == wanted) return config_in(repository.path());
  }
  return std::nullopt;
}

}  // namespace tilesim
