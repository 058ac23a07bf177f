#include "support/csv.hpp"

#include <csv.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "support/error.hpp"
#include "support/files.hpp"

namespace tilesim {
namespace {

// The rows that hold something, or nothing if a quotation never ends.
std::optional<std::vector<CsvRow>> parse_rows(std::string_view text, char delimiter) {
  struct State {
    std::vector<CsvRow> rows;
    CsvRow row{.line = 1, .cells = {}};
  } state;
  const auto on_cell = [](void* data, std::size_t size, void* context) {
    static_cast<State*>(context)->row.cells.emplace_back(trim({static_cast<const char*>(data), size}));
  };
  const auto on_row = [](int /*terminator*/, void* context) {
    auto& [rows, row] = *static_cast<State*>(context);
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(row);
    for (const std::string& cell : row.cells)
      row.line += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
    ++row.line;
    row.cells.clear();
  };
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  csv_set_space_func(&parser, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
  csv_parse(&parser, text.data(), text.size(), on_cell, on_row, &state);
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const bool closed = csv_fini(&parser, on_cell, on_row, &state) == 0;
  csv_free(&parser);
  return closed ? std::optional(std::move(state.rows)) : std::nullopt;
}

std::string column_name(std::string_view heading) {
  std::string name = lower(heading);
  std::ranges::replace_if(
      name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return name;
}

bool has_decimal_comma(std::string_view cell) {
  return std::ranges::count(cell, ',') == 1 &&
         cell.find_first_not_of("0123456789,eE+-") == std::string_view::npos;
}

// Where commas do not divide cells they may be decimal, unless the file writes decimals with points.
void read_decimal_commas(CsvTable& table) {
  const auto has_decimal_point = [](const CsvRow& row) {
    return std::ranges::any_of(row.cells, [](const std::string& cell) {
      return cell.find('.') != std::string::npos &&
             cell.find_first_not_of("0123456789.,") == std::string::npos;
    });
  };
  const auto pointed = std::ranges::find_if(table.rows, has_decimal_point);
  for (CsvRow& row : table.rows) {
    for (std::string& cell : row.cells) {
      if (!has_decimal_comma(cell)) continue;
      if (pointed != table.rows.end()) {
        throw InputError(
            "{}: '{}' is ambiguous, as line {} writes a number with a point; leave out thousands separators",
            table.place(row), cell, pointed->line);
      }
      std::ranges::replace(cell, ',', '.');
    }
  }
}

void check_shape(CsvTable& table) {
  while (table.columns.back().empty()) table.columns.pop_back();
  const std::size_t width = table.columns.size();
  table.header.resize(width);
  for (const std::string& column : table.columns) {
    if (!column.empty() && std::ranges::count(table.columns, column) > 1) {
      throw InputError("{}: has two columns named '{}'", table.path, column);
    }
  }
  for (CsvRow& row : table.rows) {
    while (row.cells.size() > width && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.size() > width) {
      throw InputError("{}: has {} cells under {} columns", table.place(row), row.cells.size(), width);
    }
    row.cells.resize(width);
  }
}

}  // namespace

std::string_view CsvTable::cell(const CsvRow& row, std::string_view column) const {
  const auto found = std::ranges::find(columns, column);
  if (found == columns.end()) return {};
  return row.cells[static_cast<std::size_t>(found - columns.begin())];
}

Settings CsvTable::settings(const CsvRow& row) const {
  Settings filled;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!row.cells[i].empty()) filled.emplace_back(columns[i], row.cells[i]);
  }
  return filled;
}

std::string CsvTable::place(const CsvRow& row) const { return fmt::format("{}:{}", path, row.line); }

CsvTable read_csv(const std::filesystem::path& path, std::string_view landmark) {
  const std::string text = read_text(path);
  for (const char delimiter : {',', ';', '\t'}) {
    const auto rows = parse_rows(text, delimiter);
    if (!rows) continue;
    for (auto row = rows->begin(); row != rows->end(); ++row) {
      std::vector<std::string> columns;
      for (const std::string& heading : row->cells) columns.push_back(column_name(heading));
      if (std::ranges::find(columns, landmark) == columns.end()) continue;
      CsvTable table{path.string(), row->cells, std::move(columns), {row + 1, rows->end()}};
      check_shape(table);
      if (delimiter != ',') read_decimal_commas(table);
      return table;
    }
  }
  if (!parse_rows(text, ',')) throw InputError("{}: a quoted cell never ends", path.string());
  throw InputError("{}: has no header with a column named '{}'", path.string(), landmark);
}

std::string csv_line(const std::vector<std::string>& cells) {
  std::vector<std::string> written = cells;
  for (std::string& cell : written) {
    if (cell.find_first_of(",\"\n") == std::string::npos) continue;
    std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
    csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
    cell = quoted;
  }
  return join(written, ",") + '\n';
}

}  // namespace tilesim
