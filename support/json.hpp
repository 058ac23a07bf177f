// JSON as text: what every file must satisfy before a tree is built of it, and how a tree is written.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "support/limits.hpp"

namespace tilesim {

// Throws InputError for bad syntax, a repeated key, or more than the limits allow. Comments are passed over.
void check_json(std::string_view text, std::size_t most_keys = limits::kObjectKeys);

// As one of nlohmann's trees.
template <class Json>
Json parse_json(std::string_view text, std::size_t most_keys = limits::kObjectKeys) {
  check_json(text, most_keys);
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

// Bytes that are not UTF-8 become replacement characters. An indent of -1 gives one line.
std::string dump(const nlohmann::ordered_json& json, int indent = -1);

}  // namespace tilesim
