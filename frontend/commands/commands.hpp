// The commands. Each takes what the user typed, prints its result, and returns the exit status.
#pragma once

#include <string>
#include <vector>

#include "support/names.hpp"
#include "workloads/run/run_spec.hpp"

namespace tilesim::cli {

enum ExitStatus { kSuccess = 0, kFailure = 1, kBadInput = 2 };

enum class Format { table, json, csv };
constexpr auto names_of(Format /*unused*/) { return names("table", "json", "csv"); }

// What `measure` times where it is given no shapes.
enum class BuiltInSuite { quick, chip };
constexpr auto names_of(BuiltInSuite /*unused*/) { return names("quick", "chip"); }

// Every command's arguments, as typed.
struct Arguments : RunSpec {
  std::string format;             // empty for the command's usual one
  std::vector<std::string> keys;  // of a single operator

  bool explain = false;
  bool wide = false;
  std::string report;
  std::string trace;
  std::string graph;
  std::string save_workload;
  std::string save_kernels;
  std::vector<std::string> devices;
  std::vector<std::string> variants;

  std::vector<std::string> paths;
  std::string out;
  bool overwrite = false;
  std::vector<std::string> quantities;
  Count worst = -1;
  std::string ncu;
  Count folds = 3;
  Count sample = 500;
  bool fresh = false;
  std::vector<std::string> fit;

  std::string with;
  std::string shapes;
  std::string suite;
  bool describe = false;
  bool resume = false;
  std::string device;

  std::vector<std::string> vary;
  Settings study;  // other keys of a study file
  std::string objectives;
  std::string shard;
  Count jobs = 0;
  Count budget = 0;
  Count device_count = 0;
  std::string max_time;

  std::string shell;
  std::string line;  // to complete
};

int run(const Arguments& arguments);
int kernel(const Arguments& arguments);
int compare(const Arguments& arguments);
int serve(const Arguments& arguments);
int plan(const Arguments& arguments);
int sweep(const Arguments& arguments);
int sensitivity(const Arguments& arguments);
int optimize(const Arguments& arguments);
int layouts(const Arguments& arguments);
int model_list(const Arguments& arguments);
int model_show(const Arguments& arguments);
int hw_list(const Arguments& arguments);
int hw_show(const Arguments& arguments);
int profile_list(const Arguments& arguments);
int profile_show(const Arguments& arguments);
int stack_list(const Arguments& arguments);
int stack_show(const Arguments& arguments);
int system_list(const Arguments& arguments);
int system_show(const Arguments& arguments);

int predict(const Arguments& arguments);
int validate(const Arguments& arguments);
int import_file(const Arguments& arguments);
// `validate`, where it is given a profiler's trace.
int validate_trace(const Arguments& arguments);
int calibrate(const Arguments& arguments);
int measure(const Arguments& typed);

}  // namespace tilesim::cli
