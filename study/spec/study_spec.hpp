// A study as its user wrote it, in flags, a file or a dictionary. docs/how-to/studies.md has the keys.
#pragma once

#include <filesystem>

#include "workloads/run/run_spec.hpp"

namespace tilesim {

struct StudySpec {
  struct Varied {
    std::string key;
    std::vector<std::string> values;  // single ones and ranges
  };
  struct Weighted {
    std::string name;
    double weight = 1;  // how often it runs
    Settings changes = {};
  };

  RunSpec base;
  std::vector<Varied> varied;  // the last changes fastest
  std::vector<Weighted> workloads;
  Count samples = 0;  // random points, in place of every combination
  Count seed = 0;
  std::vector<std::string> require;
  std::vector<std::string> objectives;  // of the Pareto front; empty for the usual ones
  std::string hold_area;                // the hardware figure to solve for
  double area_mm2 = 0;                  // that it holds; 0 for the baseline's
  bool keep_mappings = false;
  std::string out;
  std::filesystem::path folder;  // that relative paths start from

  // Takes any key of a study file, with dots between its parts. Commas divide a list.
  void change(std::string_view key, std::string_view value);
  void vary(std::string_view key, std::vector<std::string> values);
};

// From TOML. `origin` names the text in complaints.
StudySpec parse_study(std::string_view text, const std::string& origin);
StudySpec read_study(const std::filesystem::path& path);

// Which part of a spec a key changes. A source is a name, such as `hw` or `model`.
enum class KeyKind { source, option, model_figure, hardware_figure };
KeyKind kind_of_key(std::string_view key);
// As columns have it: in lower case, with _ between words, and without "set.".
std::string plain_key(std::string_view key);

}  // namespace tilesim
