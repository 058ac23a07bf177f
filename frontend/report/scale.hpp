// From values to places along an axis, and the round values at which it is marked.
#pragma once

#include <string>
#include <vector>

namespace tilesim::report {

struct Scale {
  double low = 0;
  double high = 1;
  bool logarithmic = false;

  // Each takes in all the values. A linear one takes in 0 too; a logarithmic one passes over what is not
  // positive.
  static Scale linear(const std::vector<double>& values);
  static Scale log(const std::vector<double>& values, double margin = 1.5);
  // From the least to the most, where differences matter; logarithmic if they are far apart.
  static Scale snug(const std::vector<double>& values);

  // 0 at `low` and 1 at `high`. A value beyond either is drawn there.
  double place(double value) const;
  std::vector<double> ticks(double most) const;
};

// Keeps the highest point, and its label, off the frame.
constexpr double kHeadroom = 1.08;

// "0.01", "250", "10k", "1M".
std::string tick_text(double value);

// What an axis counts in: `size` of the values' own unit.
struct AxisUnit {
  double size = 1;
  std::string symbol;
};
AxisUnit time_unit(double longest_us);
AxisUnit byte_unit(double most_bytes);

}  // namespace tilesim::report
