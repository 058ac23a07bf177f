#include "support/unit_text.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tilesim {
namespace {

struct Unit {
  std::string_view symbol;
  double scale;
  Dimension dimension;
  bool printed = true;  // false for other spellings, which are only read
};

template <Dimension D>
constexpr Unit unit(std::string_view symbol, Quantity<D> size, bool printed = true) {
  return {symbol, size.value, D, printed};
}

// Those that are printed ascend within each dimension.
constexpr Unit kUnits[] = {
    unit("B", Bytes{1}),
    unit("kB", Bytes{1e3}),
    unit("KB", Bytes{1e3}, false),
    unit("KiB", Bytes{0x1p10}),
    unit("MB", Bytes{1e6}),
    unit("MiB", Bytes{0x1p20}),
    unit("GB", Bytes{1e9}),
    unit("GiB", Bytes{0x1p30}),
    unit("TB", Bytes{1e12}),
    unit("TiB", Bytes{0x1p40}),
    unit("PB", Bytes{1e15}),
    unit("B/s", Bandwidth{1}),
    unit("MB/s", Bandwidth{1e6}),
    unit("GB/s", Bandwidth{1e9}),
    unit("GiB/s", Bandwidth{0x1p30}, false),
    unit("TB/s", Bandwidth{1e12}),
    unit("TiB/s", Bandwidth{0x1p40}, false),
    unit("Mb/s", Bandwidth{1e6 / 8}, false),
    unit("Gb/s", Bandwidth{1e9 / 8}, false),
    unit("Gbit/s", Bandwidth{1e9 / 8}, false),
    unit("Gbps", Bandwidth{1e9 / 8}, false),
    unit("Tb/s", Bandwidth{1e12 / 8}, false),
    unit("Tbit/s", Bandwidth{1e12 / 8}, false),
    unit("Tbps", Bandwidth{1e12 / 8}, false),
    unit("B/clk", BytesPerCycle{1}),
    unit("ns", Seconds{1e-9}),
    unit("us", Seconds{1e-6}),
    unit("µs", Seconds{1e-6}, false),
    unit("μs", Seconds{1e-6}, false),  // the Greek letter, where the last is the micro sign
    unit("ms", Seconds{1e-3}),
    unit("s", Seconds{1}),
    unit("clk", Cycles{1}),
    unit("MHz", Hertz{1e6}),
    unit("GHz", Hertz{1e9}, false),
    unit("FLOP", Flops{1}),
    unit("kFLOP", Flops{1e3}),
    unit("MFLOP", Flops{1e6}),
    unit("GFLOP", Flops{1e9}),
    unit("TFLOP", Flops{1e12}),
    unit("PFLOP", Flops{1e15}),
    unit("GFLOP/s", FlopRate{1e9}),
    unit("TFLOP/s", FlopRate{1e12}),
    unit("FLOP/clk", FlopsPerCycle{1}),
    unit("W", Watts{1}),
    unit("kW", Watts{1e3}, false),
    unit("mW", Watts{1e-3}, false),
    unit("mW/MiB", Watts{1e-3} / Bytes{0x1p20}),
    unit("W/MiB", Watts{1} / Bytes{0x1p20}, false),
    unit("mW/(kFLOP/clk)", Watts{1e-3} / FlopsPerCycle{1e3}),
    unit("uJ", Joules{1e-6}),
    unit("mJ", Joules{1e-3}),
    unit("J", Joules{1}),
    unit("kJ", Joules{1e3}),
    unit("pJ/B", JoulesPerByte{1e-12}),
    unit("pJ/FLOP", JoulesPerFlop{1e-12}),
    unit("mm2", Area{1}),
    unit("mm²", Area{1}, false),
    unit("mm^2", Area{1}, false),
    unit("mm2/MiB", Area{1} / Bytes{0x1p20}),
    unit("mm2/(TB/s)", Area{1} / Bandwidth{1e12}),
    unit("mm2/(kB/clk)", Area{1} / BytesPerCycle{1e3}),
    unit("mm2/(kFLOP/clk)", Area{1} / FlopsPerCycle{1e3}),
};

bool is_binary(const Unit& candidate) { return candidate.symbol.find("iB") != std::string_view::npos; }

// The largest unit of this dimension that `suits`, or else the smallest.
template <class Predicate>
const Unit& largest_unit(Dimension dimension, const Predicate& suits) {
  const Unit* chosen = nullptr;
  for (const Unit& candidate : kUnits) {
    if (candidate.dimension != dimension || !candidate.printed) continue;
    if (chosen == nullptr || suits(candidate)) chosen = &candidate;
  }
  if (chosen == nullptr) throw std::logic_error("a quantity has no printable unit");
  return *chosen;
}

// Why a unit that looks right is not taken; empty if it does not look right.
std::string doubt_about(std::string_view symbol, const std::vector<std::string>& symbols) {
  if (symbol.size() > 1 && std::string_view(",.'").find(symbol.front()) != std::string_view::npos)
    return "write decimals with a point, and no thousands separators";
  const std::string typed = lower(symbol);
  if (typed.size() == 1 &&
      std::ranges::any_of(symbols, [&](auto& one) { return lower(one) == typed + "ib"; }))
    return "the prefix alone is ambiguous, as GB is 10^9 bytes and GiB 2^30";
  const auto same = std::ranges::find(symbols, typed, [](const std::string& one) { return lower(one); });
  if (same == symbols.end()) return "";
  const bool bits = symbol.find('b') != std::string_view::npos && same->find('B') != std::string::npos;
  return bits ? "b means bits, and B bytes" : "letter case matters";
}

}  // namespace

Reading parse_reading(std::string_view text, std::initializer_list<Dimension> allowed) {
  const auto [number, symbol] = parse_leading_number(text);
  const auto suits = [&](const Unit& candidate) {
    return std::ranges::count(allowed, candidate.dimension) > 0;
  };
  for (const Unit& candidate : kUnits) {
    if (candidate.symbol != symbol || !suits(candidate)) continue;
    if (!std::isfinite(number * candidate.scale)) throw InputError("'{}' is too large", trim(text));
    return {number * candidate.scale, candidate.dimension};
  }
  std::vector<std::string> symbols;
  for (const Unit& candidate : kUnits) {
    if (suits(candidate) && candidate.symbol != "μs") symbols.emplace_back(candidate.symbol);
  }
  const std::string doubt = doubt_about(symbol, symbols);
  throw InputError("'{}' has {} unit{}; use one of {}", trim(text), symbol.empty() ? "no" : "the wrong",
                   doubt.empty() ? "" : " (" + doubt + ')', join(symbols, ", "));
}

std::string exact_text(Reading reading) {
  const bool size = reading.dimension == Dimension{.byte = 1};
  const Unit& chosen = largest_unit(reading.dimension, [&](const Unit& candidate) {
    const double count = reading.value / candidate.scale;
    return count >= 1 && (!size || count == std::floor(count));
  });
  return fmt::format("{:.15g} {}", reading.value / chosen.scale, chosen.symbol);
}

std::string rounded_text(Reading reading) {
  const Unit& chosen = largest_unit(reading.dimension, [&](const Unit& candidate) {
    return !is_binary(candidate) && std::abs(reading.value) >= 0.9995 * candidate.scale;
  });
  return fmt::format("{} {}", rounded_text(reading.value / chosen.scale), chosen.symbol);
}

std::string rounded_text(double number) {
  if (number == 0) return "0";
  if (!(std::abs(number) < 1e30)) return fmt::format("{:.3g}", number);
  const int whole_digits = static_cast<int>(std::floor(std::log10(std::abs(number) * 1.0005))) + 1;
  return fmt::format("{:.{}f}", number, std::clamp(3 - whole_digits, 0, 9));
}

}  // namespace tilesim
