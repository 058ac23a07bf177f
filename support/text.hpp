// Strings and plain numbers.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/units.hpp"

namespace tilesim {

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Valid UTF-8 that no terminal takes for a command: control characters but tab and LF become \u001b and the
// like, which JSON and TOML read back.
std::string printable(std::string_view text);

// To seven digits, for a file that people read. A whole number stays as it is.
double tidy_number(double value);

// The two sides of KEY=VALUE, with the key in lower case.
using Setting = std::pair<std::string, std::string>;
using Settings = std::vector<Setting>;
Setting parse_setting(std::string_view text);

// Each takes the whole text or throws InputError. A number is finite.
double parse_number(std::string_view text);
Count parse_count(std::string_view text);
bool parse_flag(std::string_view text);

// The longest leading number, and what follows it.
std::pair<double, std::string_view> parse_leading_number(std::string_view text);

}  // namespace tilesim
