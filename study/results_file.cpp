#include "study/results_file.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>
#include <sstream>

#include "support/csv.hpp"

namespace tilesim {
namespace {

// Another machine's maths library may differ in the last digit.
bool same_number(const Cell& kept, const Cell& fresh) {
  const std::optional<double> a = number_in(kept);
  const std::optional<double> b = number_in(fresh);
  return a.has_value() == b.has_value() && (!a || std::abs(*a - *b) <= 1e-6 * std::abs(*b));
}

bool is_newer_column(const Column& column) {
  return std::ranges::any_of(
      names("memory_bytes.reserve", "expected_error_pct", "mean_power_w", "cost_usd", "buildable"),
      [&](std::string_view name) { return column.name.ends_with(name); });
}

// What follows from the model by counting alone, and so is the same in every release.
bool is_counted(const Column& column) {
  return std::ranges::any_of(names("devices", "flops", "memory_bytes.weights"),
                             [&](std::string_view name) { return column.name.ends_with(name); });
}

Cell as_written(Cell cell) {
  if (const auto* number = std::get_if<double>(&cell)) return tidy_number(*number);
  if (const auto* text = std::get_if<std::string>(&cell))
    return parse_cell(cell_text(trim(text_cell(*text))), CellType::text);
  return cell;
}

std::string as_written(const CsvTable& table, const Columns& columns) {
  std::string text = header_line(columns);
  if (lower(csv_line(table.header)) != text)
    throw InputError("{}: has the columns of a different study", table.path);
  for (const CsvRow& row : table.rows) {
    text += at_place(table.place(row), [&] {
      std::vector<std::string> cells = row.cells;
      for (std::size_t index = 0; index < cells.size(); ++index) {
        const std::string& name = table.columns[index];
        if (columns[index].type != CellType::text)
          cells[index] = at_place(name, [&] { return table.number(row, name); });
      }
      return row_line(row_from(cells, columns));
    });
  }
  return text;
}

}  // namespace

ResultsFile::ResultsFile(std::string path, const Study& study, PointRange range, bool resume,
                         Outputs& outputs)
    : path_(std::move(path)), study_(study), range_(range) {
  std::error_code ignored;
  if (std::filesystem::is_other(path_, ignored))
    throw InputError("{}: is not a regular file, which a study needs in order to resume", path_);
  if (resume) {
    outputs.claim_to_continue(path_);
  } else {
    outputs.claim(path_, OutputKind::rows);
  }
  open();
  adopt_header("");
  const std::size_t kept = resume ? take_up_rows(outputs) : 0;
  if (ftruncate(fileno(file_.get()), static_cast<off_t>(kept)) != 0)
    throw InputError("{}: cannot be written: {}", path_, std::strerror(errno));
  if (kept == 0) write(header_line(columns_));
  outputs.take_over(path_);
}

void ResultsFile::open() {
  file_ = {std::fopen(path_.c_str(), "ae"), [](std::FILE* file) { return std::fclose(file); }};
  if (!file_) throw InputError("{}: cannot be written: {}", path_, std::strerror(errno));
  // Some cluster file systems have no locks, and that is no reason to stop.
  if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw InputError("{}: another process is writing it", path_);
}

// A file keeps the columns that it was started with, and the first release had fewer.
void ResultsFile::adopt_header(std::string_view line) {
  columns_ = study_.columns();
  std::erase_if(columns_, is_newer_column);
  if (header_line(columns_) != line) columns_ = study_.columns();
  places_.clear();
  for (const Column& column : columns_) places_.push_back(*find_column(study_.columns(), column.name));
}

std::size_t ResultsFile::read_rows(std::istream& file, const std::function<void(const Row&)>& use) const {
  if (!file) throw InputError("{}: {}", path_, std::strerror(errno));
  std::string line;
  if (!std::getline(file, line) || file.eof()) return 0;
  std::size_t length = line.size() + 1;
  Row row(study_.columns().size());
  // A last line without its end was torn.
  for (std::size_t number = 2; std::getline(file, line) && !file.eof(); ++number) {
    at_place(fmt::format("{}:{}", path_, number), [&] {
      Row stored = parse_row(line, columns_);
      for (std::size_t index = 0; index < stored.size(); ++index)
        row[places_[index]] = std::move(stored[index]);
      use(row);
    });
    length += line.size() + 1;
  }
  if (file.bad()) throw std::runtime_error(path_ + ": cannot be read");
  return length;
}

void ResultsFile::for_each_row(const std::function<void(const Row&)>& use) const {
  std::ifstream file(path_, std::ios::binary);
  read_rows(file, use);
}

// A study's fingerprint covers the presets' figures, which differ between releases. So the first release's
// rows are known by their keys and their counted figures.
std::size_t ResultsFile::check_rows(std::istream& file) {
  const Columns& columns = study_.columns();
  const std::size_t point_column = *find_column(columns, "point");
  const std::size_t time_column = *find_column(columns, "time_us");
  Row timed;
  const std::size_t length = read_rows(file, [&](const Row& row) {
    const Count due = range_.first + rows_++;
    const bool in_place = due < range_.end && row[point_column] == Cell(due);
    if (from_first_release() ? in_place && !study_.has_keys_of(due, row)
                             : text_in(row.back()) != study_.fingerprint())
      throw InputError("is of a different study, or a file that the study names has changed");
    if (!in_place)
      throw InputError("point {} is out of place, or of another shard", text_in(row[point_column]));
    if (number_in(row[time_column])) timed = row;
  });
  if (timed.empty()) return length;
  const Row fresh = study_.row(std::get<Count>(timed[point_column]));
  for (const std::size_t place : places_) {
    if (same_number(timed[place], fresh[place]) || (from_first_release() && !is_counted(columns[place])))
      continue;
    throw InputError("{}: point {} now comes out differently, so the file or tilesim has changed", path_,
                     text_in(timed[point_column]));
  }
  if (from_first_release()) {
    warnings_.push_back(fmt::format(
        "{}: was started by tilesim 0.1.0, whose rows are kept as they are; --overwrite simulates them again",
        path_));
  }
  return length;
}

std::size_t ResultsFile::take_up_rows(Outputs& outputs) {
  try {
    std::ifstream file(path_, std::ios::binary);
    std::string header;
    std::getline(file, header);
    if (!file.eof()) header += '\n';
    adopt_header(header);
    file.clear();
    file.seekg(0);
    // It may have been cut short within its header.
    if (header_line(columns_).starts_with(header)) return check_rows(file);

    // Another program has saved it. Only once its rows pass is it put back in the form that rows are added
    // to.
    const CsvTable table = read_csv(path_, study_.columns().back().name);
    adopt_header(lower(csv_line(table.header)));
    const std::string text = as_written(table, columns_);
    std::istringstream lines(text);
    check_rows(lines);
    outputs.write(path_, text);
    open();
    return text.size();
  } catch (const InputError& error) {
    throw InputError("cannot resume: {}; choose another --out, or --overwrite", error.what());
  }
}

void ResultsFile::write(std::string_view line) {
  if (std::fwrite(line.data(), 1, line.size(), file_.get()) != line.size() || std::fflush(file_.get()) != 0) {
    throw std::runtime_error(
        fmt::format("{}: cannot be written: {}; --resume keeps its rows", path_, std::strerror(errno)));
  }
}

Row ResultsFile::append(Row row) {
  Row stored;
  stored.reserve(places_.size());
  for (const std::size_t place : places_) stored.push_back(as_written(std::move(row[place])));
  write(row_line(stored));
  ++rows_;
  std::ranges::fill(row, Cell());
  for (std::size_t index = 0; index < stored.size(); ++index) row[places_[index]] = std::move(stored[index]);
  return row;
}

}  // namespace tilesim
