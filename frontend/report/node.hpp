// A value in a command's JSON that knows where it is, so that each figure on a page can name its source.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "frontend/report/markup.hpp"

namespace tilesim::report {

class Node {
 public:
  Node() = default;
  explicit Node(const nlohmann::ordered_json& root) : json_(&root) {}

  // What is absent or null is false, has no items, and reads as 0 or "".
  explicit operator bool() const;
  Node operator[](std::string_view key) const;
  Node at(std::size_t index) const;
  std::vector<Node> items() const;
  std::size_t size() const;
  double number() const;
  std::vector<double> numbers() const;
  std::string text() const;

  const std::string& key() const { return key_; }
  // As in RFC 6901: "/ops/3/time_us".
  const std::string& pointer() const { return pointer_; }

 private:
  Node child(const nlohmann::ordered_json* json, std::string_view key) const;

  const nlohmann::ordered_json* json_ = nullptr;
  std::string key_;
  std::string pointer_;
};

using NumberFormat = std::string (*)(double);
std::string as_number(double value);  // three significant digits
std::string as_count(double value);
std::string as_time(double us);
std::string as_bytes(double bytes);
std::string as_bandwidth(double bytes_per_s);
std::string as_flops(double flops);
std::string as_flop_rate(double flops_per_s);
std::string as_energy(double joules);
std::string as_share(double share);
std::string as_percent(double percent);
std::string as_signed_percent(double percent);
std::string as_factor(double factor);

// A number of the JSON, marked with its pointer; a dash where there is none.
Markup shown(const Node& node, NumberFormat format);

}  // namespace tilesim::report
