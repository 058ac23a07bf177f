// The named members of a value, each described once. Files, --set, listings and calibration all go through
// it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/document.hpp"
#include "support/names.hpp"
#include "support/unit_text.hpp"

namespace tilesim {

// In base units, both ends included.
struct Bounds {
  double low = 0;
  double high = 1e18;
};

struct Field {
  std::string key;
  std::string_view meaning;
  std::function<void(std::string_view)> parse;
  std::function<std::string()> print;
  bool quoted = true;        // a string in TOML
  double* number = nullptr;  // where the value is continuous
  Bounds bounds = {};
};

// Refers to the members that it was given, so it must not outlive them. Numbers also take "x1.5", which
// scales.
class Fields {
 public:
  // With `only`, it keeps the keys of those settings and no others. A sweep changes a few at each point, and
  // describing them all would take a tenth of its time.
  explicit Fields(const Settings* only = nullptr);
  Fields(const Fields& other);
  Fields(Fields&& other) noexcept;
  Fields& operator=(Fields other) noexcept;
  ~Fields();

  // Whether it would keep any key that begins so.
  bool wants(std::string_view beginning) const;
  // Whether one of `only` has no field. The complaint about that needs all the keys, to suggest one.
  bool lacks_some() const;

  void add(Field field);
  void add(std::string_view key, double& value, Bounds bounds, std::string_view meaning);
  void add(std::string_view key, Count& value, Bounds bounds, std::string_view meaning);
  void add(std::string_view key, std::vector<Count>& values, Bounds bounds, std::string_view meaning);
  void add(std::string_view key, bool& value, std::string_view meaning);
  void add(std::string_view key, std::string& value, std::string_view meaning);

  template <Dimension D>
  void add(std::string_view key, Quantity<D>& value, Bounds bounds, std::string_view meaning) {
    add_quantity(key, value.value, D, bounds, meaning);
  }

  template <class Enum>
  requires std::is_enum_v<Enum>
  void add(std::string_view key, Enum& value, std::string_view meaning) {
    if (!wants(key)) return;
    add({std::string(key), meaning, [&value](std::string_view text) { value = parse_name<Enum>(text); },
         [&value] { return std::string(name_of(value)); }});
  }

  // Unset, it prints as nothing.
  template <class Enum>
  void add(std::string_view key, std::optional<Enum>& value, std::string_view meaning) {
    if (!wants(key)) return;
    add({std::string(key), meaning, [&value](std::string_view text) { value = parse_name<Enum>(text); },
         [&value] { return std::string(value ? name_of(*value) : ""); }});
  }

  const std::vector<Field>& all() const { return fields_; }
  const Field* find(std::string_view key) const;
  void set(std::string_view key, std::string_view text) const;
  void set(const Document& document) const;

  // The chosen fields as the body of a TOML file, with their meanings as comments.
  std::string toml(const std::function<bool(const Field&)>& chosen = nullptr) const;

 private:
  void add_quantity(std::string_view key, double& value, Dimension dimension, Bounds bounds,
                    std::string_view meaning);

  std::vector<Field> fields_;
  const Settings* only_;
};

// 1.5 for "x1.5"; nothing for other text.
std::optional<double> parse_scale(std::string_view text);

}  // namespace tilesim
