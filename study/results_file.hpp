// A study's CSV file. Each row is written as it comes, so that the study can resume however it was stopped.
#pragma once

#include <cstdio>
#include <iosfwd>

#include "study/sweep.hpp"
#include "support/outputs.hpp"

namespace tilesim {

class ResultsFile {
 public:
  // Claims its path among the outputs. Throws InputError, and leaves the file as it was, if it may not be
  // replaced, holds anything but this range's first rows, or is being written by another process.
  ResultsFile(std::string path, const Study& study, PointRange range, bool resume, Outputs& outputs);

  // The points that it still lacks.
  PointRange missing() const { return {range_.first + rows_, range_.end}; }
  // Returns the row as it would be read back.
  Row append(Row row);
  // Reads the rows back, one at a time, under the study's columns.
  void for_each_row(const std::function<void(const Row&)>& use) const;

  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void open();
  void adopt_header(std::string_view line);
  // Each returns the length of the lines that are whole.
  std::size_t read_rows(std::istream& file, const std::function<void(const Row&)>& use) const;
  std::size_t check_rows(std::istream& file);
  std::size_t take_up_rows(Outputs& outputs);
  bool from_first_release() const { return columns_.size() < study_.columns().size(); }
  void write(std::string_view line);

  std::string path_;
  const Study& study_;
  PointRange range_;
  Columns columns_;                  // that the file has
  std::vector<std::size_t> places_;  // of each among the study's
  Count rows_ = 0;
  std::vector<std::string> warnings_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, nullptr};
};

}  // namespace tilesim
