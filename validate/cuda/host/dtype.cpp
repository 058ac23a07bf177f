#include "host/dtype.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilesim::probe {
namespace {

struct Format {
  int exponent_bits, mantissa_bits;

  uint32_t sign() const { return 1U << (exponent_bits + mantissa_bits); }
  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  // The first magnitude that is not a finite number. E4M3 gives up only its very last code.
  uint32_t overflow() const { return exponent_bits == 4 ? sign() - 1 : sign() - (1U << mantissa_bits); }
};

Format format_of(Dtype dtype) {
  if (dtype == Dtype::kFp16) return {5, 10};
  if (dtype == Dtype::kBf16) return {8, 7};
  if (dtype == Dtype::kFp8) return {4, 3};
  return {8, 23};
}

}  // namespace

uint32_t encode(Dtype dtype, double value) {
  if (dtype == Dtype::kWord) return static_cast<uint32_t>(static_cast<int64_t>(value));
  const Format format = format_of(dtype);
  const uint32_t sign = std::signbit(value) ? format.sign() : 0;
  if (std::isnan(value)) return format.sign() - 1;
  if (std::isinf(value)) return sign | format.overflow();
  if (value == 0) return sign;
  // Codes count up through the binades, so a mantissa that rounds up carries into the exponent.
  const int exponent = std::max(std::ilogb(value), format.least_exponent());
  const double code = std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent)) +
                      std::ldexp(exponent - format.least_exponent(), format.mantissa_bits);
  return sign | static_cast<uint32_t>(std::min<double>(code, format.overflow()));
}

double decode(Dtype dtype, uint32_t bits) {
  if (dtype == Dtype::kWord) return bits;
  const Format format = format_of(dtype);
  const uint32_t code = bits & (format.sign() - 1);
  const double sign = (bits & format.sign()) != 0 ? -1 : 1;
  if (code == format.overflow() && dtype != Dtype::kFp8)
    return sign * std::numeric_limits<double>::infinity();
  if (code >= format.overflow()) return std::numeric_limits<double>::quiet_NaN();
  const uint32_t binade = std::max(code >> format.mantissa_bits, 1U) - 1;
  return sign * std::ldexp(code - (binade << format.mantissa_bits),
                           static_cast<int>(binade) + format.least_exponent() - format.mantissa_bits);
}

}  // namespace tilesim::probe
