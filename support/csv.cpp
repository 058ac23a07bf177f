#include "support/csv.hpp"

#include <csv.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <set>
#include <utility>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/number_format.hpp"

namespace tilesim {
namespace {

bool is_blank(const std::string& cell) { return trim(cell).empty(); }

// Hands each row that holds something to `use`, until that returns false. Returns whether every quotation
// ended. A row keeps one cell more than the limit on columns.
bool for_each_row(std::string_view text, char delimiter, const std::function<bool(CsvRow&)>& use) {
  constexpr std::size_t kChunk = 4096;
  struct State {
    std::vector<CsvRow> ready;
    CsvRow row{.line = 1, .cells = {}};
    std::size_t next_line = 2;
    int terminator = 0;
  } state;
  const auto on_cell = [](void* data, std::size_t size, void* context) {
    State& at = *static_cast<State*>(context);
    const std::string_view cell(static_cast<const char*>(data), size);
    at.next_line += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
    if (at.row.cells.size() <= limits::kCsvColumns) at.row.cells.emplace_back(cell);
  };
  const auto on_row = [](int terminator, void* context) {
    State& at = *static_cast<State*>(context);
    // The library reports both halves of a CRLF.
    if (std::exchange(at.terminator, terminator) == '\r' && terminator == '\n' && at.row.cells.empty())
      return;
    if (!std::ranges::all_of(at.row.cells, is_blank)) at.ready.push_back(at.row);
    at.row.line = at.next_line++;
    at.row.cells.clear();
  };
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_blk_size(&parser, std::max(kChunk, text.size() / 16));
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  // Spaces belong to their cell, unless they pad quoted ones, whose quotes would then be taken for text.
  const bool padded = text.find(std::string{delimiter, ' ', '"'}) != std::string_view::npos;
  csv_set_space_func(
      &parser, padded ? +[](unsigned char letter) { return letter == ' ' ? 1 : 0; }
                      : [](unsigned char /*letter*/) { return 0; });
  // Rows are used between the library's calls, since `use` may throw.
  const auto use_ready = [&] {
    const bool wanted = std::ranges::all_of(state.ready, use);
    state.ready.clear();
    return wanted;
  };
  for (std::size_t at = 0; at < text.size(); at += kChunk) {
    csv_parse(&parser, text.data() + at, std::min(kChunk, text.size() - at), on_cell, on_row, &state);
    if (!use_ready()) return true;
  }
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const bool closed = csv_fini(&parser, on_cell, on_row, &state) == 0;
  use_ready();
  return closed;
}

std::string column_name(std::string_view heading) {
  std::string name = lower(trim(heading));
  std::ranges::replace_if(
      name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return name;
}

void set_header(CsvTable& table, std::vector<std::string> header) {
  while (is_blank(header.back())) header.pop_back();
  if (header.size() > limits::kCsvColumns)
    throw InputError("{}: has over {} columns", table.path, limits::kCsvColumns);
  std::set<std::string> seen;
  for (const std::string& heading : header) {
    const std::string& column = table.columns.emplace_back(column_name(heading));
    if (!column.empty() && !seen.insert(column).second)
      throw InputError("{}: has two columns named '{}'; keep one", table.path, column);
  }
  table.header = std::move(header);
}

void add_row(CsvTable& table, CsvRow row, char delimiter) {
  const std::size_t width = table.columns.size();
  if ((table.rows.size() + 1) * std::max<std::size_t>(width, 8) > limits::kCsvCells)
    throw InputError("{}: has over {} rows, the limit at {} columns", table.path, table.rows.size(), width);
  while (row.cells.size() > width && is_blank(row.cells.back())) row.cells.pop_back();
  if (row.cells.size() > width) {
    throw InputError("{}: has {} cells under {} columns{}", table.place(row), row.cells.size(), width,
                     delimiter == ',' ? "; a comma within a number divides it in two" : "");
  }
  row.cells.resize(width);
  table.rows.push_back(std::move(row));
}

// The one point or comma of a number; 0 for any other cell.
char mark_of(std::string_view cell) {
  const std::size_t at = cell.find_first_of(".,");
  const bool number = cell.size() > 1 && cell.find_first_not_of("0123456789.,eE+-") == std::string_view::npos;
  return number && at != std::string_view::npos && at == cell.find_last_of(".,") ? cell[at] : '\0';
}

// Only a number such as 4,096 leaves open whether its mark is decimal, and the rest of its column may settle
// that.
char decimal_mark(const CsvTable& table, std::size_t column, char delimiter) {
  std::set<char> used;
  std::set<char> plain;
  bool ungrouped = false;
  bool whole = false;
  for (const CsvRow& row : table.rows) {
    const std::string_view cell = trim(row.cells[column]);
    const char mark = mark_of(cell);
    whole = whole || is_digits(cell);
    ungrouped = ungrouped || (cell.size() >= 4 && is_digits(cell.substr(0, 4)));
    if (mark != 0) used.insert(mark);
    if (mark != 0 && !may_group_thousands(cell, mark)) plain.insert(mark);
  }
  if (plain.size() == 1) return *plain.begin();
  if (used.size() != 1) return 0;
  // A program that writes three decimals writes them in every cell, with the mark that suits its delimiter.
  const char mark = *used.begin();
  return ungrouped || (!whole && mark == (delimiter == ';' ? ',' : '.')) ? mark : '\0';
}

bool starts_formula(std::string_view text) {
  text = trim(text);
  return !text.empty() && std::string_view("=+-@").find(text.front()) != std::string_view::npos;
}

}  // namespace

std::optional<std::size_t> CsvTable::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column);
  if (found == columns.end()) return std::nullopt;
  return static_cast<std::size_t>(found - columns.begin());
}

std::string_view CsvTable::cell(const CsvRow& row, std::string_view column) const {
  const std::optional<std::size_t> index = find(column);
  return index ? trim(row.cells[*index]) : std::string_view();
}

std::string CsvTable::number(const CsvRow& row, std::string_view column) const {
  std::string text(cell(row, column));
  const char mark = mark_of(text);
  if (mark == 0) return text;
  if (may_group_thousands(text, mark) && mark != decimal_marks[find(column).value()]) {
    throw InputError("'{0}' is ambiguous; write {1}{2} for a whole number, or {0}0 for decimals", text,
                     text.substr(0, text.size() - 4), text.substr(text.size() - 3));
  }
  std::ranges::replace(text, ',', '.');
  return text;
}

std::string CsvTable::place(const CsvRow& row) const { return fmt::format("{}:{}", path, row.line); }

CsvTable parse_csv(std::string_view text, std::string origin, std::string_view landmark) {
  const auto is_landmark = [&](const std::string& heading) {
    return trim(heading).size() == landmark.size() && column_name(heading) == landmark;
  };
  CsvTable table{std::move(origin)};
  bool closed = true;
  for (const char delimiter : {',', ';', '\t'}) {
    std::size_t titles = 0;
    closed = for_each_row(text, delimiter, [&](CsvRow& row) {
      if (!table.columns.empty()) {
        add_row(table, std::move(row), delimiter);
      } else if (std::ranges::any_of(row.cells, is_landmark)) {
        set_header(table, std::move(row.cells));
      } else {
        ++titles;
      }
      return titles <= limits::kCsvTitles;
    });
    if (table.columns.empty()) continue;
    if (!closed) break;
    // Where commas divide the cells, a point is never anything but decimal.
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
      const char mark = decimal_mark(table, column, delimiter);
      table.decimal_marks.push_back(mark == 0 && delimiter == ',' ? '.' : mark);
    }
    return table;
  }
  if (!closed) throw InputError("{}: a quoted cell never ends", table.path);
  throw InputError("{}: has no header with a column named '{}'", table.path, landmark);
}

CsvTable read_csv(const std::filesystem::path& path, std::string_view landmark) {
  std::string text = read_bytes(path);
  text = at_place(path.string(), [&] { return decode_text(std::move(text)); });
  return parse_csv(text, path.string(), landmark);
}

std::vector<std::string> csv_cells(std::string_view line) {
  std::vector<std::string> cells;
  for_each_row(line, ',', [&](CsvRow& row) {
    cells = std::move(row.cells);
    return false;
  });
  return cells;
}

std::string csv_line(const std::vector<std::string>& cells) {
  const auto needs_quotes = [](char letter) {
    return letter == ',' || letter == '"' || letter == '\r' || letter == '\n';
  };
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    if (std::ranges::none_of(cell, needs_quotes) && trim(cell).size() == cell.size()) {
      line += cell;
      continue;
    }
    std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
    csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
    line += quoted;
  }
  return line + '\n';
}

std::string text_cell(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](char letter) { return letter == '\n' || letter == '\r' || letter == '\t'; }, ' ');
  const std::string cell = printable(line);
  return starts_formula(cell) ? '\'' + cell : cell;
}

std::string_view cell_text(std::string_view cell) {
  return cell.starts_with('\'') && starts_formula(cell.substr(1)) ? cell.substr(1) : cell;
}

}  // namespace tilesim
