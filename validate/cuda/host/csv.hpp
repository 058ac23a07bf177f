// Plain CSV, as the probe and tilesim write it. `tilesim measure --shapes` turns every other dialect into
// this.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tilesim::probe {

// Cells by column. An empty cell and an absent one mean the same, so only the others are kept.
using Cells = std::map<std::string, std::string>;

struct Row {
  Cells cells;
  int line = 0;
};

struct Table {
  std::string source;
  std::vector<std::string> columns;
  std::vector<Row> rows;
};

// UTF-8 with commas, under a header in lower case that has an `op` column. Empty lines are not rows.
Table parse_csv(std::string_view text, const std::string& source);
std::string csv_line(const std::vector<std::string>& fields);

std::string cell(const Cells& cells, const std::string& column);
std::string lower_case(std::string text);
std::string read_file(const std::string& path);
std::string with_decimals(double value, int decimals);

}  // namespace tilesim::probe
