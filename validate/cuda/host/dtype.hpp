// Element types, and their encodings on the host.
#pragma once

#include <cstdint>

namespace tilesim::probe {

// kFp8 is E4M3. kWord is an unsigned 32-bit integer.
enum class Dtype { kFp16, kBf16, kFp8, kFp32, kWord };

constexpr int bytes_of(Dtype dtype) {
  if (dtype == Dtype::kFp8) return 1;
  return dtype == Dtype::kFp16 || dtype == Dtype::kBf16 ? 2 : 4;
}

// Rounds to nearest, ties to even. Overflow gives infinity, or NaN in fp8, which has none.
uint32_t encode(Dtype dtype, double value);
double decode(Dtype dtype, uint32_t bits);

}  // namespace tilesim::probe
