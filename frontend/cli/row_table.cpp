#include "frontend/cli/row_table.hpp"

#include "frontend/cli/terminal.hpp"
#include "support/unit_text.hpp"

namespace tilesim::cli {

void print_rows(const Columns& columns, const std::vector<Row>& rows, const std::vector<std::string>& names,
                std::size_t keys) {
  std::vector<std::size_t> shown;
  std::vector<std::string> headings;
  for (const std::string& name : names) {
    const std::optional<std::size_t> column = find_column(columns, name);
    if (!column) continue;
    shown.push_back(*column);
    headings.push_back(columns[*column].type == CellType::text ? name : '>' + name);
  }
  Table table(headings);
  for (const Row& row : rows) {
    std::vector<std::string> cells;
    for (const std::size_t column : shown) {
      const auto* number = std::get_if<double>(&row[column]);
      cells.push_back(number != nullptr && cells.size() >= keys ? rounded_text(*number)
                                                                : text_in(row[column]));
    }
    table.add(std::move(cells));
  }
  table.print();
}

void print_csv_rows(const Columns& columns, const std::vector<Row>& rows) {
  fmt::print("{}", header_line(columns));
  for (const Row& row : rows) fmt::print("{}", row_line(row));
}

}  // namespace tilesim::cli
