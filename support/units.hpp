// Physical quantities. The compiler checks their dimensions; values are held in base units.
#pragma once

#include <cstdint>

namespace tilesim {

// Exponents of the base units.
struct Dimension {
  int byte = 0;
  int second = 0;
  int flop = 0;
  int joule = 0;
  int cycle = 0;
  int area = 0;

  friend constexpr bool operator==(Dimension, Dimension) = default;
  constexpr Dimension times(Dimension d, int power) const {
    return {byte + power * d.byte,   second + power * d.second, flop + power * d.flop,
            joule + power * d.joule, cycle + power * d.cycle,   area + power * d.area};
  }
};

template <Dimension D>
struct Quantity {
  double value = 0;

  // Not by <=>, whose unordered case turns each minimum and maximum into three branches.
  friend constexpr bool operator==(Quantity a, Quantity b) { return a.value == b.value; }
  friend constexpr bool operator<(Quantity a, Quantity b) { return a.value < b.value; }
  friend constexpr bool operator>(Quantity a, Quantity b) { return a.value > b.value; }
  friend constexpr bool operator<=(Quantity a, Quantity b) { return a.value <= b.value; }
  friend constexpr bool operator>=(Quantity a, Quantity b) { return a.value >= b.value; }
  // By value: std::max picks between two addresses, which keeps both out of the registers.
  friend constexpr Quantity max(Quantity a, Quantity b) { return {a.value < b.value ? b.value : a.value}; }
  friend constexpr Quantity min(Quantity a, Quantity b) { return {b.value < a.value ? b.value : a.value}; }
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return {a.value + b.value}; }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return {a.value - b.value}; }
  friend constexpr Quantity operator*(Quantity q, double factor) { return {q.value * factor}; }
  friend constexpr Quantity operator*(double factor, Quantity q) { return {q.value * factor}; }
  friend constexpr Quantity operator/(Quantity q, double divisor) { return {q.value / divisor}; }
  constexpr Quantity& operator+=(Quantity q) { return *this = *this + q; }
  constexpr Quantity& operator-=(Quantity q) { return *this = *this - q; }
  constexpr Quantity& operator*=(double factor) { return *this = *this * factor; }
  constexpr explicit operator bool() const { return value != 0; }
};

template <Dimension A, Dimension B>
constexpr auto operator*(Quantity<A> a, Quantity<B> b) {
  return Quantity<A.times(B, 1)>{a.value * b.value};
}

template <Dimension A, Dimension B>
constexpr auto operator/(Quantity<A> a, Quantity<B> b) {
  if constexpr (A == B) {
    return a.value / b.value;
  } else {
    return Quantity<A.times(B, -1)>{a.value / b.value};
  }
}

using Bytes = Quantity<Dimension{.byte = 1}>;
using Seconds = Quantity<Dimension{.second = 1}>;
using Flops = Quantity<Dimension{.flop = 1}>;
using Joules = Quantity<Dimension{.joule = 1}>;
using Cycles = Quantity<Dimension{.cycle = 1}>;
using Area = Quantity<Dimension{.area = 1}>;  // in square millimetres
using Hertz = decltype(Cycles{} / Seconds{});
using Watts = decltype(Joules{} / Seconds{});
using Bandwidth = decltype(Bytes{} / Seconds{});
using FlopRate = decltype(Flops{} / Seconds{});
using BytesPerCycle = decltype(Bytes{} / Cycles{});
using FlopsPerCycle = decltype(Flops{} / Cycles{});
using JoulesPerByte = decltype(Joules{} / Bytes{});
using JoulesPerFlop = decltype(Joules{} / Flops{});

constexpr Seconds microseconds(double count) { return {count * 1e-6}; }
constexpr double in_microseconds(Seconds time) { return time.value * 1e6; }

// A number of things: rows, heads, blocks. Products of counts are taken in floating point.
using Count = std::int64_t;

constexpr Count ceil_div(Count a, Count b) { return (a + b - 1) / b; }
constexpr Count round_up(Count a, Count multiple) { return ceil_div(a, multiple) * multiple; }

template <class Number>
constexpr double as_double(Number number) {
  return static_cast<double>(number);
}

// In floating point, where no product of sizes can overflow.
template <class... Counts>
requires(sizeof...(Counts) > 1) constexpr double product(Counts... counts) {
  return (1.0 * ... * as_double(counts));
}

}  // namespace tilesim
