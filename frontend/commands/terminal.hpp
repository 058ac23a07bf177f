// Results on standard output, and remarks on standard error.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "support/progress.hpp"
#include "support/units.hpp"

namespace tilesim::cli {

// Opens the null device for any standard stream that is closed, whose number the next file would otherwise
// get.
void fill_closed_streams();

// A name from a file may hold anything, so these show control characters and do not obey them.
void print(std::string_view text);
void warn(std::string_view message);
void warn(const std::vector<std::string>& messages);

// The user's own cells, byte for byte, unless they go to a terminal.
void print_verbatim(std::string_view text);

// On a terminal, a bar that is redrawn in place; elsewhere, a line for each tenth.
class ProgressBar {
 public:
  // Work that usually ends at once shows nothing for its first seconds.
  static constexpr Seconds kQuick{1.5};

  explicit ProgressBar(std::string label, Seconds quiet = {}) : label_(std::move(label)), quiet_(quiet) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { abandon(); }

  Progress progress() const { return Progress(listener_); }
  // With the time left, at the pace so far.
  void show(double share);
  // Ends the line of a bar that has not filled.
  void abandon();

 private:
  std::string label_;
  Seconds quiet_;
  Progress::Listener listener_ = [this](double share) { show(share); };
  bool line_open_ = false;
  int shown_ = -1;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double drawn_at_ = -1;  // seconds from the start
};

}  // namespace tilesim::cli
