// From one row of a measurement file to something that can be simulated.
#pragma once

#include <map>

#include "validate/harness/benchmark.hpp"
#include "validate/suite.hpp"

namespace tilesim {

class RowReader {
 public:
  // It refers to both. What `overrides` names replaces the rows' columns.
  RowReader(const Suite& suite, const RunSpec& overrides) : suite_(suite), overrides_(overrides) {}

  // A row that cannot be read has its `problem`.
  Case read(const CsvRow& row);

  // Whether some row's device, stack or model had a table of this column's keys.
  bool knew(const std::string& column) const { return known_.contains(column); }

 private:
  // The filled cells that nothing has used yet: the column of each, by its key.
  using Cells = std::map<std::string, std::string, std::less<>>;

  Cells cells_of(const CsvRow& row, std::vector<std::string>& unused) const;
  std::string located(std::string_view name) const;
  std::string text_for(const Field& field, const CsvRow& row, const std::string& column) const;
  void read_setup(const CsvRow& row, Cells& cells, Case& result);
  Settings read_changes(const CsvRow& row, Cells& cells, Setup unchanged);
  void read_options(const CsvRow& row, const std::string& op, Cells& cells, RunSpec& spec) const;
  void read_model(const CsvRow& row, const std::string& op, Cells& cells, RunSpec& spec) const;
  void refuse_near_misses(const CsvRow& row, const Cells& given, Run run) const;
  std::shared_ptr<const Setup> setup_of(const RunSpec& choice);

  const Suite& suite_;
  const RunSpec& overrides_;
  Sources sources_ = open_sources();
  std::map<std::string, std::shared_ptr<const Setup>> setups_;
  std::set<std::string> known_;
};

}  // namespace tilesim
