#include "frontend/commands/terminal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "support/text.hpp"

namespace tilesim::cli {

void fill_closed_streams() {
  // Standard output is opened for reading, so that a result with nowhere to go is still an error.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void print(std::string_view text) { fmt::print("{}", printable(text)); }

void print_verbatim(std::string_view text) {
  if (isatty(STDOUT_FILENO) != 0) return print(text);
  fmt::print("{}", text);
}

void warn(std::string_view message) { fmt::print(stderr, "tilesim: warning: {}\n", printable(message)); }

void warn(const std::vector<std::string>& messages) {
  for (const std::string& message : messages) warn(message);
}

void ProgressBar::show(double share) {
  constexpr std::size_t kWidth = 30;
  constexpr double kRedrawSeconds = 0.1;
  const int percent = static_cast<int>(100 * share + 1e-9);
  const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (elapsed < quiet_.value || (percent < 100 && elapsed < drawn_at_ + kRedrawSeconds)) return;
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
    line_open_ = percent < 100;
  } else if (std::exchange(shown_, percent / 10) != percent / 10) {
    fmt::print(stderr, "{}: {}%{}\n", label_, percent, percent > 0 ? left : "");
  }
}

void ProgressBar::abandon() {
  if (std::exchange(line_open_, false)) std::fputc('\n', stderr);
}

}  // namespace tilesim::cli
