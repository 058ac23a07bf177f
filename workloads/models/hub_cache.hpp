// The local Hugging Face cache. Nothing is ever downloaded.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace tilesim {

// Follows HF_HUB_CACHE, HF_HOME and XDG_CACHE_HOME, as the Hub's client does.
std::filesystem::path hub_cache();

// The config.json of "owner/name": the main branch's, or else the newest.
std::optional<std::filesystem::path> cached_config(std::string_view id);

}  // namespace tilesim
