#include "support/text.hpp"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "support/error.hpp"
#include "support/number_format.hpp"

namespace tilesim {

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::string_view trim(std::string_view text) {
  // Text pasted from a web page or a datasheet brings no-break spaces.
  constexpr std::string_view kNoBreak = "\xC2\xA0";
  const auto blank = [](char letter) {
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
  };
  while (!text.empty() && (blank(text.front()) || text.starts_with(kNoBreak)))
    text.remove_prefix(blank(text.front()) ? 1 : kNoBreak.size());
  while (!text.empty() && (blank(text.back()) || text.ends_with(kNoBreak)))
    text.remove_suffix(blank(text.back()) ? 1 : kNoBreak.size());
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  if (trim(text).empty()) return parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::string printable(std::string_view text) {
  const auto is_plain = [](char letter) { return (letter >= ' ' && letter <= '~') || letter == '\n'; };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  std::string shown;
  shown.reserve(text.size());
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t start = at;
    UChar32 letter = 0;
    U8_NEXT(bytes, at, text.size(), letter);
    if (letter < 0) {
      shown += "\uFFFD";
    } else if (u_isISOControl(letter) != 0 && letter != '\n' && letter != '\t') {
      shown += fmt::format("\\u{:04x}", letter);
    } else {
      shown += text.substr(start, at - start);
    }
  }
  return shown;
}

double tidy_number(double value) {
  constexpr int kDigits = 7;
  if (!std::isfinite(value) || value == std::round(value)) return value;
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific, kDigits - 1).ptr;
  std::from_chars(text.data(), end, value);
  return value;
}

Setting parse_setting(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals == 0) throw InputError("'{}' is not KEY=VALUE", text);
  return {lower(trim(text.substr(0, equals))), std::string(trim(text.substr(equals + 1)))};
}

std::pair<double, std::string_view> parse_leading_number(std::string_view text) {
  text = trim(text);
  double value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status == std::errc::result_out_of_range) throw InputError("'{}' is too large or too small", text);
  if (status != std::errc{} || !std::isfinite(value)) throw InputError("'{}' is not a number", text);
  return {value, trim(text.substr(static_cast<std::size_t>(end - text.data())))};
}

double parse_number(std::string_view text) {
  const auto [value, rest] = parse_leading_number(text);
  if (rest.empty()) return value;
  const bool grouped = std::isdigit(static_cast<unsigned char>(rest.back())) != 0;
  throw InputError("'{}' is not a plain number{}", trim(text),
                   grouped ? "; write decimals with a point, and no thousands separators" : "");
}

Count parse_count(std::string_view text) {
  constexpr double kLargestExact = 0x1p53;
  const double value = parse_number(text);
  // Data frames write 4096.0, but much of Europe writes four thousand as 4.000.
  if (const std::string_view digits = trim(text); may_group_thousands(digits, '.')) {
    if (value == std::floor(value))
      throw InputError("'{}' is ambiguous; write {} or {}", digits, value, value * 1000);
    throw InputError("'{}' is not a whole number; for {:.0f}, leave out the separator", digits, value * 1000);
  }
  if (value != std::floor(value)) throw InputError("'{}' is not a whole number", trim(text));
  if (std::abs(value) > kLargestExact) throw InputError("'{}' is too large", trim(text));
  return static_cast<Count>(value);
}

bool parse_flag(std::string_view text) {
  const std::string word = lower(trim(text));
  if (word == "1" || word == "1.0" || word == "true" || word == "on" || word == "yes") return true;
  if (word == "0" || word == "0.0" || word == "false" || word == "off" || word == "no") return false;
  throw InputError("'{}' is neither on nor off (true or false, 1 or 0)", trim(text));
}

}  // namespace tilesim
