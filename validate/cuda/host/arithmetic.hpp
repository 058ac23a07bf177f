// Integer rounding, for host and device code alike.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define PROBE_ANYWHERE __host__ __device__
#else
#define PROBE_ANYWHERE
#endif

namespace tilesim::probe {

template <class Int>
PROBE_ANYWHERE constexpr Int ceil_div(Int value, int64_t divisor) {
  return (value + static_cast<Int>(divisor) - 1) / static_cast<Int>(divisor);
}

template <class Int>
PROBE_ANYWHERE constexpr Int round_up(Int value, int64_t multiple) {
  return ceil_div(value, multiple) * static_cast<Int>(multiple);
}

}  // namespace tilesim::probe
