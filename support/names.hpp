// Enumerations that users read and type. Declare `names_of(E)` beside E, with the names in E's order.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tilesim {

template <class... Text>
constexpr auto names(Text... texts) {
  return std::array<std::string_view, sizeof...(Text)>{texts...};
}

template <class Enum>
constexpr std::size_t index_of(Enum value) {
  return static_cast<std::size_t>(value);
}

template <class Enum>
constexpr std::size_t kValuesOf = names_of(Enum{}).size();

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[index_of(value)];
}

template <class Enum>
constexpr auto all_values() {
  std::array<Enum, kValuesOf<Enum>> values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}

// `own_name(E, word)`, declared beside E, turns other programs' names for a value into ours.
template <class Enum>
Enum parse_name(std::string_view text, std::string_view what = "value") {
  std::string word = lower(trim(text));
  if constexpr (requires { own_name(Enum{}, word); }) word = own_name(Enum{}, word);
  for (const Enum value : all_values<Enum>()) {
    if (name_of(value) == word) return value;
  }
  const auto known = names_of(Enum{});
  throw unknown_name(what, trim(text), {known.begin(), known.end()});
}

// One T for each value of Enum.
template <class Enum, class T>
struct EnumArray : std::array<T, kValuesOf<Enum>> {
  constexpr T& operator[](Enum key) { return this->data()[index_of(key)]; }
  constexpr const T& operator[](Enum key) const { return this->data()[index_of(key)]; }
};

}  // namespace tilesim
