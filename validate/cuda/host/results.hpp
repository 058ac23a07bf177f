// The output CSV. Each row reaches the file as soon as it is measured.
#pragma once

#include <fstream>

#include "host/plan.hpp"
#include "host/sampling.hpp"

namespace tilesim::probe {

class ResultsFile {
 public:
  // With `resume`, keeps the complete rows that `path` has; they must be of these columns and this device.
  ResultsFile(std::string path, std::vector<std::string> columns, Device device, bool resume);

  // Drops the jobs that the file already answers. A shape that is listed twice needs two rows.
  void drop_finished(std::vector<Job>& jobs) const;
  void append(const Job& job, const Measurement& measurement);

 private:
  bool load();
  void write(const std::vector<std::string>& fields);

  std::string path_;
  std::vector<std::string> columns_;
  Device device_;
  std::vector<Cells> finished_;
  std::ofstream file_;
};

}  // namespace tilesim::probe
