// Tables of text, as spreadsheets save them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace tilesim {

struct CsvRow {
  std::size_t line = 0;
  std::vector<std::string> cells;  // one for each column
};

struct CsvTable {
  std::string path;
  std::vector<std::string> header;   // as written
  std::vector<std::string> columns;  // the same in lower case, with _ between words
  std::vector<CsvRow> rows;
  std::vector<char> decimal_marks;  // of each column; 0 where its numbers leave that open

  std::optional<std::size_t> find(std::string_view column) const;
  // Without the spaces round it. Empty if the table has no such column.
  std::string_view cell(const CsvRow& row, std::string_view column) const;
  // The same, with a decimal point for a decimal comma. Throws InputError for a number such as 1,620, unless
  // its column shows that the mark is decimal.
  std::string number(const CsvRow& row, std::string_view column) const;
  std::string place(const CsvRow& row) const;
};

// The header is the first row with a column named `landmark`: titles above it and empty rows are passed
// over. Cells are divided by commas, semicolons or tabs.
CsvTable read_csv(const std::filesystem::path& path, std::string_view landmark);

// The same, of text that `origin` names in complaints.
CsvTable parse_csv(std::string_view text, std::string origin, std::string_view landmark);

// One line with commas, and back.
std::vector<std::string> csv_cells(std::string_view line);
std::string csv_line(const std::vector<std::string>& cells);

// Text as a cell on one line that no spreadsheet runs: a formula gets an apostrophe in front. And back.
std::string text_cell(std::string_view text);
std::string_view cell_text(std::string_view cell);

}  // namespace tilesim
