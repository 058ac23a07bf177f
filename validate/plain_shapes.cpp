#include "validate/plain_shapes.hpp"

#include <algorithm>

#include "validate/columns.hpp"
#include "workloads/run/run.hpp"

namespace tilesim {
namespace {

// Where a key is given under two names, one column takes its name and the other keeps its own.
std::vector<std::string> plain_header(const CsvTable& table, const std::vector<ColumnMeaning>& meanings) {
  std::vector<std::string> header = table.columns;
  for (std::size_t index = 0; index < header.size(); ++index) {
    const std::string& key = meanings[index].key;
    if (!key.empty() && std::ranges::count(header, key) == 0) header[index] = key;
  }
  return header;
}

std::string plain_value(const CsvTable& table, const CsvRow& row, const std::string& column,
                        const std::string& key, const Fields& fields) {
  const Field* field = fields.find(key);
  const bool number = field != nullptr ? !field->quoted : is_geometry(key);
  std::string text = number ? table.number(row, column) : std::string(table.cell(row, column));
  if (text.empty() || field == nullptr) return text;
  if (parse_scale(text)) throw InputError("'{}' is not a number", text);
  field->parse(text);
  return field->print().empty() ? text : field->print();
}

// The probe would time the default in place of what a misspelt column says.
void refuse_slip(const std::string& meant, std::string_view text, const Run& run) {
  Run scratch{.op = run.op};
  const Fields fields = fields_of(scratch);
  try {
    if (is_geometry(meant) && runs_model(run.op)) {
      parse_count(text);
    } else {
      fields.set(meant, text);
    }
  } catch (const InputError&) {
    return;
  }
  throw InputError("unknown column; did you mean '{}'? If it is your own, give it a less similar name",
                   meant);
}

std::vector<std::string> plain_cells(const CsvTable& table, const CsvRow& row,
                                     const std::vector<std::string>& header,
                                     const std::vector<ColumnMeaning>& meanings) {
  Run run{.op = lower(table.cell(row, "op"))};
  const Fields fields = fields_of(run);
  std::vector<std::string> cells(header.size());
  const auto cell_for = [&](const std::string& key) {
    return cells.begin() + (std::ranges::find(header, key) - header.begin());
  };
  for (std::size_t index = 0; index < header.size(); ++index) {
    const std::string& key = meanings[index].key;
    const std::string& column = table.columns[index];
    if (key.empty()) {
      cells[index] = row.cells[index];
      continue;
    }
    std::string value = at_place(column, [&] { return plain_value(table, row, column, key, fields); });
    if (!value.empty() && (key == column || cell_for(key)->empty())) *cell_for(key) = std::move(value);
  }
  for (std::size_t index = 0; index < header.size(); ++index) {
    const std::string& meant = meanings[index].near_miss;
    if (meant.empty() || trim(cells[index]).empty()) continue;
    if (cell_for(meant) == cells.end() || cell_for(meant)->empty())
      at_place(header[index], [&] { refuse_slip(meant, trim(cells[index]), run); });
  }
  return cells;
}

}  // namespace

std::string plain_shapes(const std::filesystem::path& path) {
  const CsvTable table = read_csv(path, "op");
  const std::vector<ColumnMeaning> meanings = meanings_of(table);
  const std::vector<std::string> header = plain_header(table, meanings);
  std::string text = csv_line(header);
  std::size_t line = 2;
  for (const CsvRow& row : table.rows) {
    for (; line < row.line; ++line) text += '\n';
    const std::string record =
        csv_line(at_place(table.place(row), [&] { return plain_cells(table, row, header, meanings); }));
    line += static_cast<std::size_t>(std::ranges::count(record, '\n'));
    text += record;
  }
  return text;
}

}  // namespace tilesim
