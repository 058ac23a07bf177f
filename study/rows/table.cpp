#include "study/rows/table.hpp"

#include <algorithm>

#include "support/csv.hpp"

namespace tilesim {

std::optional<std::size_t> find_column(const Columns& columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &Column::name);
  if (found == columns.end()) return std::nullopt;
  return static_cast<std::size_t>(found - columns.begin());
}

std::optional<double> number_in(const Cell& cell) {
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? 1 : 0;
  if (const auto* count = std::get_if<Count>(&cell)) return as_double(*count);
  if (const auto* number = std::get_if<double>(&cell)) return *number;
  return std::nullopt;
}

std::string text_in(const Cell& cell) {
  if (const auto* flag = std::get_if<bool>(&cell)) return *flag ? "true" : "false";
  if (const auto* count = std::get_if<Count>(&cell)) return std::to_string(*count);
  if (const auto* number = std::get_if<double>(&cell)) return fmt::format("{}", tidy_number(*number));
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  return "";
}

Cell parse_cell(std::string_view text, CellType type) {
  if (type == CellType::text) return text.empty() ? Cell() : Cell(std::string(text));
  if (text.empty()) return {};
  if (type == CellType::flag) return parse_flag(text);
  if (type == CellType::integer) return parse_count(text);
  return parse_number(text);
}

std::string header_line(const Columns& columns) {
  Row names;
  for (const Column& column : columns) names.emplace_back(column.name);
  return row_line(names);
}

std::string row_line(const Row& row) {
  std::vector<std::string> cells;
  cells.reserve(row.size());
  for (const Cell& cell : row)
    cells.push_back(std::holds_alternative<std::string>(cell) ? text_cell(text_in(cell)) : text_in(cell));
  return csv_line(cells);
}

Row parse_row(std::string_view line, const Columns& columns) { return row_from(csv_cells(line), columns); }

Row row_from(const std::vector<std::string>& cells, const Columns& columns) {
  if (cells.size() != columns.size())
    throw InputError("has {} cells under {} columns", cells.size(), columns.size());
  Row row;
  row.reserve(cells.size());
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const std::string_view text = cell_text(trim(cells[index]));
    row.push_back(at_place(columns[index].name, [&] { return parse_cell(text, columns[index].type); }));
  }
  return row;
}

}  // namespace tilesim
