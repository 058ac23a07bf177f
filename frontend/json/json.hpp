// JSON output.
#pragma once

#include <nlohmann/json.hpp>

#include "support/fields.hpp"
#include "support/json.hpp"

namespace tilesim {

using Json = nlohmann::ordered_json;

// An ordered object that outgrows its room copies all its members, so a large one starts with enough.
Json object_with_room(std::size_t members);

// An object that begins with `format_version`.
Json versioned();

// Each field under its key: numbers, flags and lists as such, the rest as text, and null where unset.
Json json_of(const Fields& fields);

// A whole number where it is one, so that counts of bytes and FLOPs read exactly.
Json exact_number(double value);

// Indented, with a line end.
std::string json_text(const Json& json);

// Objects as CSV rows; nested keys are joined with dots.
std::string csv_text(const Json& rows);

}  // namespace tilesim
