#include "frontend/report/scale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tilesim::report {
namespace {

constexpr double kSlack = 1e-9;

double round_step(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double step : {1, 2, 5}) {
    if (step * decade >= least) return step * decade;
  }
  return 10 * decade;
}

std::vector<double> multiples_between(double low, double high, double step) {
  std::vector<double> values;
  for (auto index = std::lround(std::ceil(low / step - kSlack)); index * step <= high + kSlack * step;
       ++index)
    values.push_back(index * step);
  return values;
}

AxisUnit unit_among(const std::vector<const char*>& symbols, double most) {
  AxisUnit unit;
  for (const char* symbol : symbols) {
    unit.symbol = symbol;
    if (most < 2000 * unit.size || symbol == symbols.back()) break;
    unit.size *= 1000;
  }
  return unit;
}

}  // namespace

Scale Scale::linear(const std::vector<double>& values) {
  Scale scale{0, 0};
  for (const double value : values) {
    if (std::isfinite(value)) scale = {std::min(scale.low, value), std::max(scale.high, value)};
  }
  return scale.high > scale.low ? scale : Scale{};
}

Scale Scale::log(const std::vector<double>& values, double margin) {
  double low = HUGE_VAL;
  double high = 0;
  for (const double value : values) {
    if (value <= 0 || !std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return high > 0 ? Scale{low / margin, high * margin, true} : Scale{1, 10, true};
}

Scale Scale::snug(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  if (least > 0 && most > 12 * least) return log(values, 1.2);
  const double margin = most > 0 ? std::max(0.06 * (most - least), 0.01 * most) : 1;
  return {std::max(0.0, least - margin), most + margin};
}

double Scale::place(double value) const {
  const double within = std::clamp(value, low, high);
  if (!logarithmic) return (within - low) / (high - low);
  return (std::log(within) - std::log(low)) / (std::log(high) - std::log(low));
}

std::vector<double> Scale::ticks(double most) const {
  if (!logarithmic) return multiples_between(low, high, round_step((high - low) / most));
  const double decades = std::log10(high) - std::log10(low);
  const bool fine = 3 * decades <= most;
  std::vector<double> values;
  for (const double power :
       multiples_between(std::log10(low) - 1, std::log10(high), std::ceil(decades / most))) {
    for (const double digit : {1, 2, 5}) {
      const double value = digit * std::pow(10, power);
      if ((digit == 1 || fine) && value >= low && value <= high) values.push_back(value);
    }
  }
  return values;
}

std::string tick_text(double value) {
  for (const auto& [size, prefix] : {std::pair{1e12, "T"}, {1e9, "G"}, {1e6, "M"}}) {
    if (std::abs(value) >= size) return fmt::format("{:g}{}", value / size, prefix);
  }
  return std::abs(value) >= 1e4 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

AxisUnit time_unit(double longest_us) { return unit_among({"us", "ms", "s"}, longest_us); }
AxisUnit byte_unit(double most_bytes) { return unit_among({"B", "kB", "MB", "GB", "TB"}, most_bytes); }

}  // namespace tilesim::report
