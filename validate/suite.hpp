// Files in the measurement format, with each row made ready to simulate.
#pragma once

#include <filesystem>
#include <memory>

#include "validate/columns.hpp"
#include "workloads/run/setup.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {

struct Case {
  RunSpec choice;
  std::shared_ptr<const Setup> setup;
  std::optional<Workload> workload;
  std::string problem;                // why there is no workload
  std::vector<std::string> warnings;  // of cells that it does not use
};

struct Suite {
  std::string name;  // folder/file
  CsvTable table;
  std::vector<ColumnMeaning> meanings;       // one for each column
  std::vector<Case> cases;                   // one for each row
  std::vector<std::string> unknown_columns;  // each with the name that it may be a slip for

  // Whether it has a column for this.
  bool measures(Measured quantity) const;
  // Nothing where the cell is empty or says "n/a". Throws InputError for anything else but a number above
  // zero.
  std::optional<double> measured(std::size_t row, Measured quantity) const;
  // The row's own cells as KEY=VALUE, without those that every row shares.
  std::string describe(std::size_t row) const;
};

// The model of a `layer` row that gives sizes in place of a name. It is Llama's kind: RMSNorm, rotary
// positions and SwiGLU.
Model spelled_out_model(const Settings& geometry);

// What `overrides` names replaces the rows' columns.
Suite read_suite(const std::filesystem::path& path, const RunSpec& overrides);

// The files given, and the CSV files under the folders given, in order. Tables of targets and Nsight
// Compute's files are left out of a folder.
std::vector<std::filesystem::path> find_suites(const std::vector<std::string>& paths);

// Where a folder keeps Nsight Compute's counters for a file of measurements: NAME.ncu.csv.
std::filesystem::path counters_beside(std::filesystem::path suite);

// In its column's unit. Nothing for a level that the device lacks, or for memory, which is no part of a run.
std::optional<double> simulated_value(const Metrics& total, const Hardware& hardware, Measured quantity);

struct Prediction {
  std::optional<Result> result;
  std::string note;  // why there is no result, or what to bear in mind about it
  double expected_error_pct = 0;
  EnumArray<Measured, std::optional<double>> values{};  // each in its column's unit, where the device has it
};

// Simulates every row, on all cores. No row's answer depends on another's. Progress comes from one thread at
// a time.
std::vector<Prediction> predict(Suite& suite, Progress progress = {});

}  // namespace tilesim
