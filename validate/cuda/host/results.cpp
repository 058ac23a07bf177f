#include "host/results.hpp"

#include <algorithm>
#include <filesystem>

#include "host/errors.hpp"

namespace tilesim::probe {
namespace {

// The length of the text's complete records. A run that was killed may have left half of one.
size_t complete_length(const std::string& text) {
  size_t length = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (text[i] == '\n' && !quoted) length = i + 1;
  }
  return length;
}

}  // namespace

ResultsFile::ResultsFile(std::string path, std::vector<std::string> columns, Device device, bool resume)
    : path_(std::move(path)), columns_(std::move(columns)), device_(std::move(device)) {
  const bool resumed = resume && load();
  file_.open(path_, std::ios::binary | (resumed ? std::ios::app : std::ios::trunc));
  if (!file_) throw BadInput("cannot write " + path_);
  if (!resumed) write(columns_);
}

// Returns false if there is nothing to keep.
bool ResultsFile::load() {
  if (!std::filesystem::exists(path_)) return false;
  std::string text = read_file(path_);
  if (csv_line(columns_).starts_with(text)) return false;
  text.resize(complete_length(text));
  if (!text.starts_with(csv_line(columns_))) {
    throw BadInput("cannot resume " + path_ + ": the probe did not write it from these shapes");
  }
  for (Row& row : parse_csv(text, path_).rows) {
    if (cell(row.cells, "device") != device_.name) {
      throw BadInput("cannot resume " + path_ + " on the " + device_.name + ": line " +
                     std::to_string(row.line) + " is from another device");
    }
    for (const std::string& column : measured_columns()) row.cells.erase(column);
    finished_.push_back(std::move(row.cells));
  }
  std::filesystem::resize_file(path_, text.size());
  return true;
}

void ResultsFile::drop_finished(std::vector<Job>& jobs) const {
  std::map<Cells, int> unclaimed;
  for (const Cells& cells : finished_) ++unclaimed[cells];
  std::erase_if(jobs, [&](const Job& job) { return job.skip.empty() && unclaimed[job.cells]-- > 0; });
}

void ResultsFile::append(const Job& job, const Measurement& measurement) {
  Cells cells = job.cells;
  cells["latency_us"] = with_decimals(measurement.latency_us, 4);
  cells["spread_pct"] = with_decimals(measurement.spread_pct, 2);
  cells["samples"] = std::to_string(measurement.samples);
  const auto if_known = [&](const char* column, double value, int decimals) {
    if (value > 0) cells[column] = with_decimals(value, decimals);
  };
  if_known("clock_mhz", measurement.locked_clock_mhz, 0);
  if_known("measured_clock_mhz", measurement.clock_mhz, 0);
  if_known("energy_j", measurement.draw.watts * measurement.latency_us / 1e6, 9);
  if_known("sustained_s", measurement.sustained_s, 2);
  if_known("mean_clock_mhz", measurement.draw.clock_mhz, 0);
  cells["device"] = device_.name;
  cells["driver"] = device_.driver;
  cells["libraries"] = device_.libraries;
  std::vector<std::string> fields(columns_.size());
  std::transform(columns_.begin(), columns_.end(), fields.begin(),
                 [&](const std::string& column) { return cell(cells, column); });
  write(fields);
}

void ResultsFile::write(const std::vector<std::string>& fields) {
  if (!(file_ << csv_line(fields) << std::flush)) throw std::runtime_error("writing " + path_ + " failed");
}

}  // namespace tilesim::probe
