#include "host/csv.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <set>
#include <sstream>

#include "host/errors.hpp"

namespace tilesim::probe {
namespace {

// Takes one record off the front of the text. It has no fields if a quotation never ends.
std::vector<std::string> take_record(std::string_view& text, int& line) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (char last = 0; !text.empty() && (quoted || last != '\n'); text.remove_prefix(1)) {
    const char letter = text.front();
    if (letter == '\n') ++line;
    if (letter == '"') {
      quoted = !quoted;
      if (quoted && last == '"') fields.back() += '"';
    } else if (letter == ',' && !quoted) {
      fields.emplace_back();
    } else if (quoted || (letter != '\n' && letter != '\r')) {
      fields.back() += letter;
    }
    last = letter;
  }
  return quoted ? std::vector<std::string>{} : fields;
}

// A column that is spelled another way would pass for one of the user's own, and its default would be timed.
bool is_plain_header(const std::vector<std::string>& columns) {
  const auto is_plain = [](const std::string& column) {
    return column == lower_case(column) && column.find_first_of(" -") == std::string::npos &&
           !column.starts_with("\xEF\xBB\xBF");
  };
  return std::count(columns.begin(), columns.end(), "op") > 0 &&
         std::all_of(columns.begin(), columns.end(), is_plain);
}

}  // namespace

Table parse_csv(std::string_view text, const std::string& source) {
  int line = 1;
  Table table{source, take_record(text, line), {}};
  const auto fail = [&](int at, const std::string& what) {
    throw BadInput(source + ":" + std::to_string(at) + ": " + what);
  };
  if (!is_plain_header(table.columns)) {
    fail(1,
         "expected a header of lower-case names with commas between, `op` among them. "
         "`tilesim measure --shapes` reads other kinds of CSV");
  }
  std::set<std::string> seen;
  for (const std::string& column : table.columns) {
    if (!column.empty() && !seen.insert(column).second) fail(1, "two columns are `" + column + "`");
  }
  while (!text.empty()) {
    Row row{{}, line};
    const std::vector<std::string> fields = take_record(text, line);
    if (fields.empty()) fail(row.line, "a quote is never closed");
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].empty()) continue;
      if (i >= table.columns.size()) fail(row.line, "more cells than the header has columns");
      if (!table.columns[i].empty()) row.cells[table.columns[i]] = fields[i];
    }
    if (!row.cells.empty()) table.rows.push_back(std::move(row));
  }
  std::erase(table.columns, "");
  return table;
}

std::string csv_line(const std::vector<std::string>& fields) {
  std::ostringstream line;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (i > 0) line << ',';
    if (fields[i].find_first_of(",\"\r\n") == std::string::npos) {
      line << fields[i];
    } else {
      line << std::quoted(fields[i], '"', '"');
    }
  }
  return line.str() + '\n';
}

std::string cell(const Cells& cells, const std::string& column) {
  const auto found = cells.find(column);
  return found == cells.end() ? "" : found->second;
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::string read_file(const std::string& path) {
  constexpr size_t kLargest = 64 << 20;
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) throw BadInput("cannot read " + path);
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (file.read(chunk.data(), chunk.size()) || file.gcount() > 0) {
    text.append(chunk.data(), static_cast<size_t>(file.gcount()));
    if (text.size() > kLargest) throw BadInput(path + " is larger than 64 MiB");
  }
  return text;
}

std::string with_decimals(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

}  // namespace tilesim::probe
