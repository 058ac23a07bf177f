#include "frontend/cli/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace tilesim::cli {

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_.push_back(heading.starts_with('>'));
    if (right_.back()) heading.erase(0, 1);
  }
  if (std::ranges::all_of(headings, &std::string::empty)) return;
  add(std::move(headings));
  add_rule();
}

void Table::add(std::vector<std::string> cells) {
  cells.resize(right_.size());
  rows_.push_back(std::move(cells));
}

void Table::add_rule() { rows_.emplace_back(); }

void Table::print() const {
  constexpr std::size_t kGap = 2;
  std::vector<std::size_t> widths(right_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const std::string cell = row.empty() ? std::string(widths[i], '-') : row[i];
      const std::string padding(widths[i] - cell.size(), ' ');
      line += (right_[i] ? padding + cell : cell + padding) + std::string(kGap, ' ');
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void warn(std::string_view message) { fmt::print(stderr, "tilesim: warning: {}\n", message); }

void Progress::show(double share) {
  constexpr std::size_t kWidth = 30;
  constexpr double kRedrawSeconds = 0.1;
  const int percent = static_cast<int>(100 * share + 1e-9);
  const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (percent < 100 && elapsed < drawn_at_ + kRedrawSeconds) return;
  drawn_at_ = elapsed;
  std::string left;
  if (share > 0 && percent < 100) {
    const auto seconds = static_cast<long>(elapsed * (1 - share) / share) + 1;
    left = fmt::format(", {}:{:02}:{:02} left", seconds / 3600, seconds / 60 % 60, seconds % 60);
  }
  if (isatty(STDERR_FILENO) != 0) {
    const std::string bar(static_cast<std::size_t>(share * kWidth), '#');
    fmt::print(stderr, "\r{} [{:<{}}] {:3}%{:<18}{}", label_, bar, kWidth, percent, left,
               percent == 100 ? "\n" : "");
  } else if (std::exchange(shown_, percent / 10) != percent / 10) {
    fmt::print(stderr, "{}: {}%{}\n", label_, percent, percent > 0 ? left : "");
  }
}

void Progress::abandon() const {
  if (drawn_at_ >= 0 && isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\n");
}

}  // namespace tilesim::cli
