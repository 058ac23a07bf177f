// JSON output.
#pragma once

#include <nlohmann/json.hpp>

#include "support/fields.hpp"

namespace tilesim {

using Json = nlohmann::ordered_json;

// An object that begins with `format_version`.
Json versioned();

// Each field under its key: numbers, flags and lists as such, the rest as text, and null where unset.
Json json_of(const Fields& fields);

// A whole number where it is one, so that counts of bytes and FLOPs read exactly.
Json exact_number(double value);

// Bytes that are not UTF-8 become replacement characters. An indent of -1 gives one line.
std::string dump(const Json& json, int indent);
void print_json(const Json& json);

// Objects as CSV rows; nested keys are joined with dots.
void print_csv(const Json& rows);

}  // namespace tilesim
