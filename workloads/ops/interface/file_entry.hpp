// One JSON object of a workload file, as it is read or written.
#pragma once

#include <nlohmann/json.hpp>

#include "support/fields.hpp"

namespace tilesim::files {

using Json = nlohmann::ordered_json;

// A value with its place in the file, such as ops[3].reads[0], which every complaint about it names.
class Node {
 public:
  Node(const Json& json, std::string place) : json_(&json), place_(std::move(place)) {}

  const Json& json() const { return *json_; }
  const std::string& place() const { return place_; }
  [[noreturn]] void refuse(std::string_view complaint) const;

  // Of a string, number or truth value.
  std::string text() const;
  double number(Bounds bounds) const;
  Count count(Bounds bounds) const;
  std::vector<Node> items(std::size_t fewest, std::size_t most) const;

  void get(double& value, Bounds bounds) const { value = number(bounds); }
  void get(Count& value, Bounds bounds) const { value = count(bounds); }
  void get(bool& value, Bounds /*unused*/) const;
  void get(std::string& value, Bounds /*unused*/) const { value = text(); }
  template <Dimension D>
  void get(Quantity<D>& value, Bounds bounds) const {
    value.value = quantity(D, bounds);
  }
  template <class Enum>
  requires std::is_enum_v<Enum>
  void get(Enum& value, Bounds /*unused*/) const {
    const std::string word = text();
    value = at_place(place_, [&] { return parse_name<Enum>(word); });
  }
  template <class Enum>
  void get(std::vector<Enum>& values, Bounds bounds) const {
    constexpr std::size_t kMost = 64;
    for (const Node& item : items(0, kMost)) item.get(values.emplace_back(), bounds);
  }

 private:
  double quantity(Dimension dimension, Bounds bounds) const;
  double within(double value, Bounds bounds) const;

  const Json* json_;
  std::string place_;
};

// Remembers which keys were asked for, so that `finish` can refuse the others.
class Entry : public Node {
 public:
  explicit Entry(const Node& node);

  bool has(const std::string& key) const { return json().contains(key); }
  std::optional<Node> find(const std::string& key);
  Node at(const std::string& key);
  void finish() const;

  // A value that is already there was inferred, and will do.
  template <class T>
  void need(const char* key, T& value, Bounds bounds = {}) {
    if (const auto node = find(key)) return node->get(value, bounds);
    if (std::is_enum_v<T> || value == T{}) at(key);
  }
  template <class T>
  void may(const char* key, T& value, const std::type_identity_t<T>& fallback, Bounds bounds = {}) {
    value = fallback;
    if (const auto node = find(key)) node->get(value, bounds);
  }

 private:
  std::vector<std::string> known_;
};

// The counterpart of Entry. It leaves out what has its default.
struct Written {
  Json json = Json::object();

  static Json of(double value);
  static Json of(Count value) { return value; }
  static Json of(bool value) { return value; }
  static Json of(const std::string& value) { return value; }
  template <Dimension D>
  static Json of(Quantity<D> value) {
    return of(value.value);
  }
  template <class Enum>
  requires std::is_enum_v<Enum>
  static Json of(Enum value) { return name_of(value); }
  template <class Enum>
  static Json of(const std::vector<Enum>& values) {
    Json list = Json::array();
    for (const Enum value : values) list.push_back(of(value));
    return list;
  }

  template <class T>
  void need(const char* key, const T& value, Bounds /*unused*/ = {}) {
    json[key] = of(value);
  }
  template <class T>
  void may(const char* key, const T& value, const std::type_identity_t<T>& fallback, Bounds /*unused*/ = {}) {
    if (value != fallback) need(key, value);
  }
};

// A tensor, an operator or an operand to a line.
std::string laid_out(const Json& json);

}  // namespace tilesim::files
