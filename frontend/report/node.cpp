#include "frontend/report/node.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "support/unit_text.hpp"

namespace tilesim::report {

Node::operator bool() const { return json_ != nullptr && !json_->is_null(); }

Node Node::child(const nlohmann::ordered_json* json, std::string_view key) const {
  Node node = *this;
  node.json_ = json;
  node.key_ = key;
  node.pointer_ += '/';
  for (const char letter : key)
    node.pointer_ += letter == '~' ? "~0" : letter == '/' ? "~1" : std::string{letter};
  return node;
}

Node Node::operator[](std::string_view key) const {
  const std::string name(key);
  return child(*this && json_->contains(name) ? &json_->at(name) : nullptr, key);
}

Node Node::at(std::size_t index) const {
  return child(index < size() ? &json_->at(index) : nullptr, std::to_string(index));
}

std::vector<Node> Node::items() const {
  std::vector<Node> nodes;
  if (size() == 0) return nodes;
  for (const auto& item : json_->items()) nodes.push_back(child(&item.value(), item.key()));
  return nodes;
}

std::size_t Node::size() const { return *this && json_->is_structured() ? json_->size() : 0; }

double Node::number() const {
  if (!*this) return 0;
  return json_->is_boolean() ? static_cast<double>(json_->get<bool>()) : json_->get<double>();
}

std::vector<double> Node::numbers() const {
  std::vector<double> values;
  for (std::size_t index = 0; index < size(); ++index) values.push_back((*json_)[index].get<double>());
  return values;
}

std::string Node::text() const {
  if (!*this) return "";
  if (json_->is_string()) return json_->get<std::string>();
  if (json_->is_boolean()) return json_->get<bool>() ? "true" : "false";
  if (json_->is_number()) return fmt::format("{}", number());
  std::string text;
  for (const Node& item : items()) {
    const std::string name = json_->is_object() ? item.key() + '=' : "";
    text += fmt::format(fmt::runtime(item.size() > 0 ? "{}{}({})" : "{}{}{}"), text.empty() ? "" : ", ", name,
                        item.text());
  }
  return text;
}

std::string as_number(double value) { return rounded_text(value); }
std::string as_count(double value) { return fmt::format("{:.0f}", value); }
std::string as_time(double us) { return us > 0 ? rounded_text(microseconds(us)) : "0"; }
std::string as_bytes(double bytes) { return rounded_text(Bytes{bytes}); }
std::string as_bandwidth(double bytes_per_s) { return rounded_text(Bandwidth{bytes_per_s}); }
std::string as_flops(double flops) { return flops > 0 ? rounded_text(Flops{flops}) : "0"; }
std::string as_flop_rate(double flops_per_s) { return rounded_text(FlopRate{flops_per_s}); }
std::string as_energy(double joules) { return rounded_text(Joules{joules}); }
std::string as_share(double share) { return fmt::format("{:.0f}%", 100 * share); }
std::string as_percent(double percent) { return fmt::format("{:.1f}%", percent); }
std::string as_signed_percent(double percent) { return fmt::format("{:+.1f}%", percent); }
std::string as_factor(double factor) { return rounded_text(factor) + "×"; }

Markup shown(const Node& node, NumberFormat format) {
  if (!node) return "–";
  return element("span", {{"data-key", node.pointer()}}, format(node.number()));
}

}  // namespace tilesim::report
