// Tables on standard output, and remarks on standard error.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace tilesim::cli {

class Table {
 public:
  // A heading that starts with '>' marks a column that is aligned right.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  void add_rule();
  void print() const;

 private:
  std::vector<bool> right_;
  std::vector<std::vector<std::string>> rows_;  // an empty row is a rule
};

void warn(std::string_view message);

// On a terminal, a bar that is redrawn in place; elsewhere, a line for each tenth.
class Progress {
 public:
  explicit Progress(std::string label) : label_(std::move(label)) {}
  // With the time left, at the pace so far.
  void show(double share);
  // Ends the line of a bar that will not fill.
  void abandon() const;

 private:
  std::string label_;
  int shown_ = -1;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double drawn_at_ = -1;  // seconds from the start
};

}  // namespace tilesim::cli
