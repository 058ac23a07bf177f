#include "frontend/json/json.hpp"

#include <cmath>

#include "support/csv.hpp"

namespace tilesim {
namespace {

void flatten(const Json& json, const std::string& key, Json& cells) {
  if (!json.is_object()) {
    cells[key] = json.is_string() ? json.get<std::string>() : json.is_null() ? "" : dump(json, -1);
    return;
  }
  for (const auto& item : json.items())
    flatten(item.value(), key.empty() ? item.key() : key + '.' + item.key(), cells);
}

}  // namespace

Json versioned() { return {{"format_version", kFormatVersion}}; }

Json json_of(const Fields& fields) {
  Json json = Json::object();
  for (const Field& field : fields.all()) {
    const std::string text = field.print();
    json[field.key] = text.empty() ? Json() : field.quoted ? Json(text) : Json::parse(text);
  }
  return json;
}

Json exact_number(double value) {
  const double whole = std::round(value);
  const bool exact = std::abs(value - whole) <= 1e-13 * std::abs(value) && std::abs(value) < 0x1p63;
  return exact ? Json(static_cast<Count>(whole)) : Json(value);
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void print_json(const Json& json) { fmt::print("{}\n", dump(json, 2)); }

void print_csv(const Json& rows) {
  std::vector<Json> flat;
  std::vector<std::string> columns;
  for (const Json& row : rows) {
    flatten(row, "", flat.emplace_back(Json::object()));
    for (const auto& item : flat.back().items()) {
      if (std::ranges::count(columns, item.key()) == 0) columns.push_back(item.key());
    }
  }
  fmt::print("{}", csv_line(columns));
  for (const Json& row : flat) {
    std::vector<std::string> cells;
    cells.reserve(columns.size());
    for (const std::string& column : columns) cells.push_back(row.value(column, ""));
    fmt::print("{}", csv_line(cells));
  }
}

}  // namespace tilesim
