#include "frontend/json/json.hpp"

#include <charconv>
#include <cmath>

#include "support/csv.hpp"

namespace tilesim {
namespace {

void flatten(const Json& json, const std::string& key, Json& cells) {
  if (json.is_number_float()) {
    cells[key] = dump(tidy_number(json.get<double>()));
    return;
  }
  if (!json.is_object()) {
    cells[key] = json.is_string() ? text_cell(json.get<std::string>()) : json.is_null() ? "" : dump(json);
    return;
  }
  for (const auto& item : json.items())
    flatten(item.value(), key.empty() ? item.key() : key + '.' + item.key(), cells);
}

// Most are whole numbers, which do not repay starting the parser.
Json literal(const std::string& text) {
  Count count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  return error == std::errc() && stop == end ? Json(count) : Json::parse(text);
}

}  // namespace

Json object_with_room(std::size_t members) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(members);
  return json;
}

Json versioned() { return {{"format_version", kFormatVersion}}; }

Json json_of(const Fields& fields) {
  Json json = object_with_room(fields.all().size());
  for (const Field& field : fields.all()) {
    const std::string text = field.print();
    json[field.key] = text.empty() ? Json() : field.quoted ? Json(text) : literal(text);
  }
  return json;
}

Json exact_number(double value) {
  const double whole = std::round(value);
  const bool exact = std::abs(value - whole) <= 1e-13 * std::abs(value) && std::abs(value) < 0x1p63;
  return exact ? Json(static_cast<Count>(whole)) : Json(value);
}

std::string json_text(const Json& json) { return dump(json, 2) + '\n'; }

std::string csv_text(const Json& rows) {
  std::vector<Json> flat;
  std::vector<std::string> columns;
  for (const Json& row : rows) {
    flatten(row, "", flat.emplace_back(Json::object()));
    for (const auto& item : flat.back().items()) {
      if (std::ranges::count(columns, item.key()) == 0) columns.push_back(item.key());
    }
  }
  // tilesim's remarks come last, after any column that only some rows have.
  std::stable_partition(columns.begin(), columns.end(),
                        [](const std::string& column) { return column != "note"; });
  std::vector<std::string> header;
  std::ranges::transform(columns, std::back_inserter(header), text_cell);
  std::string out = csv_line(header);
  for (const Json& row : flat) {
    std::vector<std::string> cells;
    cells.reserve(columns.size());
    for (const std::string& column : columns) cells.push_back(row.value(column, ""));
    out += csv_line(cells);
  }
  return out;
}

}  // namespace tilesim
