#include "validate/chip_suite.hpp"

#include <fmt/core.h>

#include "support/units.hpp"

namespace tilesim {

std::string chip_suite() {
  constexpr Count kMiB = Count{1} << 20;
  std::string text = "op,cache,m,n,k,batch,q_len,kv_len,heads,kv_heads,head_dim,bytes\n";
  const auto copy = [&](Count bytes) { text += fmt::format("copy,warm,,,,,,,,,,{}\n", bytes); };
  const auto gemm = [&](Count m, Count n, Count k) {
    text += fmt::format("gemm,cold,{},{},{},,,,,,,\n", m, n, k);
  };
  const auto attention = [&](Count batch, Count queries, Count keys) {
    text += fmt::format("attention,cold,,,,{},{},{},32,8,128,\n", batch, queries, keys);
  };
  // The least is all launch. Then the working set fills the cache, outgrows it, and streams through memory.
  for (const Count bytes : {Count{4096}, kMiB, 4 * kMiB, 16 * kMiB, 24 * kMiB, 36 * kMiB, 54 * kMiB,
                            80 * kMiB, 120 * kMiB, 180 * kMiB, 1024 * kMiB})
    copy(bytes);
  // Few rows only read memory. More bring hits among the misses, and the most run at the power limit.
  for (const Count m : {1, 16, 128, 256, 1024, 8192}) gemm(m, 28672, 4096);
  for (const Count m : {8, 192, 2048}) gemm(m, 4096, 4096);
  gemm(64, 4096, 14336);
  gemm(4096, 4096, 14336);
  for (const Count length : {512, 2048, 8192, 16384}) attention(1, length, length);
  attention(8, 1024, 1024);
  for (const Count batch : {4, 16, 64}) attention(batch, 1, 4096);
  return text;
}

}  // namespace tilesim
