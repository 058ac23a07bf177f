#include "workloads/ops/interface/file_entry.hpp"

#include <cmath>
#include "support/json.hpp"

namespace tilesim::files {
namespace {

bool lists_objects(const Json& json) { return json.is_array() && !json.empty() && json.front().is_object(); }

bool spans_lines(const Json& json, std::string_view key) {
  if (json.is_array()) return lists_objects(json) && key != "reads" && key != "writes";
  if (!json.is_object()) return false;
  for (const auto& item : json.items()) {
    if (spans_lines(item.value(), item.key())) return true;
  }
  return false;
}

void lay_out(const Json& json, std::string_view key, std::size_t depth, std::string& text) {
  if (!json.is_structured()) {
    text += dump(json);
    return;
  }
  const bool tall = spans_lines(json, key);
  const auto new_line = [&](std::size_t level) { text += '\n' + std::string(2 * level, ' '); };
  text += json.is_array() ? '[' : '{';
  for (bool first = true; const auto& item : json.items()) {
    if (!std::exchange(first, false)) text += tall ? "," : ", ";
    if (tall) new_line(depth + 1);
    if (json.is_object()) text += dump(item.key()) + ": ";
    lay_out(item.value(), item.key(), depth + 1, text);
  }
  if (tall) new_line(depth);
  text += json.is_array() ? ']' : '}';
}

}  // namespace

void Node::refuse(std::string_view complaint) const {
  throw InputError("{}{}{}", place_, place_.empty() ? "" : ": ", complaint);
}

std::string Node::text() const {
  if (json_->is_structured() || json_->is_null())
    refuse(fmt::format("expected text, not {}", json_->type_name()));
  return json_->is_string() ? json_->get<std::string>() : json_->dump();
}

double Node::within(double value, Bounds bounds) const {
  if (!(value >= bounds.low && value <= bounds.high))
    refuse(fmt::format("must be from {} to {}, not {}", bounds.low, bounds.high, value));
  return value;
}

double Node::number(Bounds bounds) const {
  if (json_->is_number()) return within(json_->get<double>(), bounds);
  if (!json_->is_string()) refuse(fmt::format("expected a number, not {}", json_->type_name()));
  return within(at_place(place_, [&] { return parse_number(json_->get<std::string>()); }), bounds);
}

Count Node::count(Bounds bounds) const {
  const double value = number(bounds);
  if (value != std::floor(value)) refuse(fmt::format("must be a whole number, not {}", value));
  return static_cast<Count>(value);
}

double Node::quantity(Dimension dimension, Bounds bounds) const {
  if (!json_->is_string()) return number(bounds);
  return within(at_place(place_, [&] { return parse_reading(text(), {dimension}).value; }), bounds);
}

void Node::get(bool& value, Bounds /*unused*/) const {
  const std::string word = text();
  value = at_place(place_, [&] { return parse_flag(word); });
}

std::vector<Node> Node::items(std::size_t fewest, std::size_t most) const {
  if (!json_->is_array()) refuse(fmt::format("expected a list, not {}", json_->type_name()));
  if (json_->size() < fewest) refuse(fmt::format("needs at least {}, and has {}", fewest, json_->size()));
  if (json_->size() > most) refuse(fmt::format("takes at most {}, and has {}", most, json_->size()));
  std::vector<Node> nodes;
  for (const Json& item : *json_) nodes.emplace_back(item, fmt::format("{}[{}]", place_, nodes.size()));
  return nodes;
}

Entry::Entry(const Node& node) : Node(node) {
  if (!json().is_object()) refuse(fmt::format("expected an object, not {}", json().type_name()));
}

std::optional<Node> Entry::find(const std::string& key) {
  known_.push_back(key);
  const auto found = json().find(key);
  if (found == json().end()) return std::nullopt;
  return Node(*found, place().empty() ? key : place() + '.' + key);
}

Node Entry::at(const std::string& key) {
  const std::optional<Node> node = find(key);
  if (!node) refuse(fmt::format("needs '{}'", key));
  return *node;
}

void Entry::finish() const {
  for (const auto& item : json().items()) {
    if (std::ranges::count(known_, item.key()) == 0) refuse(unknown_name("key", item.key(), known_).what());
  }
}

Json Written::of(double value) {
  return value == std::floor(value) && std::abs(value) < 0x1p53 ? Json(static_cast<Count>(value))
                                                                : Json(value);
}

std::string laid_out(const Json& json) {
  std::string text;
  lay_out(json, "", 0, text);
  return text + '\n';
}

}  // namespace tilesim::files
