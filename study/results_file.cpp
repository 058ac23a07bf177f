#include "study/results_file.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <fstream>

namespace tilesim {
namespace {

// Another machine's maths library may differ in the last digit.
bool same_numbers(const Row& kept, const Row& fresh) {
  for (std::size_t index = 0; index < kept.size(); ++index) {
    const std::optional<double> a = number_in(kept[index]);
    const std::optional<double> b = number_in(fresh[index]);
    if (a.has_value() != b.has_value() || (a && std::abs(*a - *b) > 1e-9 * std::abs(*b))) return false;
  }
  return true;
}

}  // namespace

ResultsFile::ResultsFile(std::string path, const Study& study, PointRange range, IfExists if_exists)
    : path_(std::move(path)), study_(study), range_(range) {
  std::error_code ignored;
  if (std::filesystem::exists(path_, ignored) && !std::filesystem::is_regular_file(path_, ignored))
    throw InputError("{}: is not a regular file, which a study needs in order to resume", path_);
  file_ = {std::fopen(path_.c_str(), if_exists == IfExists::refuse ? "axe" : "ae"),
           [](std::FILE* file) { return std::fclose(file); }};
  if (!file_ && errno == EEXIST)
    throw InputError("{}: exists; --resume goes on with it, and --overwrite replaces it", path_);
  if (!file_) throw InputError("{}: cannot be written: {}", path_, std::strerror(errno));
  // Some cluster file systems have no locks, and that is no reason to stop.
  if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw InputError("{}: another process is writing it", path_);
  const std::size_t kept = if_exists == IfExists::resume ? check_rows() : 0;
  if (ftruncate(fileno(file_.get()), static_cast<off_t>(kept)) != 0)
    throw InputError("{}: cannot be written: {}", path_, std::strerror(errno));
  if (kept == 0) write(header_line(study_.columns()));
}

std::size_t ResultsFile::read_rows(const std::function<void(const Row&)>& use) const {
  std::ifstream file(path_, std::ios::binary);
  if (!file) throw InputError("{}: {}", path_, std::strerror(errno));
  const std::string header = header_line(study_.columns());
  std::string line(header.size(), '\0');
  file.read(line.data(), static_cast<std::streamsize>(line.size()));
  line.resize(static_cast<std::size_t>(file.gcount()));
  if (!header.starts_with(line)) throw InputError("{}: has the columns of a different study", path_);
  if (line != header) return 0;
  std::size_t length = header.size();
  // A last line without its end was torn.
  for (std::size_t number = 2; std::getline(file, line) && !file.eof(); ++number) {
    at_place(fmt::format("{}:{}", path_, number), [&] { use(parse_row(line, study_.columns())); });
    length += line.size() + 1;
  }
  if (file.bad()) throw std::runtime_error(path_ + ": cannot be read");
  return length;
}

void ResultsFile::for_each_row(const std::function<void(const Row&)>& use) const { read_rows(use); }

std::size_t ResultsFile::check_rows() {
  const std::size_t point_column = *find_column(study_.columns(), "point");
  const std::size_t time_column = *find_column(study_.columns(), "time_us");
  Row timed;
  try {
    const std::size_t length = read_rows([&](const Row& row) {
      if (text_in(row.back()) != study_.fingerprint())
        throw InputError("is of a different study, or a file that the study names has changed");
      const Count due = range_.first + rows_++;
      if (due >= range_.end || row[point_column] != Cell(due))
        throw InputError("point {} is out of place, or of another shard", text_in(row[point_column]));
      if (number_in(row[time_column])) timed = row;
    });
    if (!timed.empty() && !same_numbers(timed, study_.row(std::get<Count>(timed[point_column])))) {
      throw InputError("{}: point {} now comes out differently, so the file or tilesim has changed", path_,
                       text_in(timed[point_column]));
    }
    return length;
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

void ResultsFile::append(const Row& row) {
  write(row_line(row));
  ++rows_;
}

}  // namespace tilesim
