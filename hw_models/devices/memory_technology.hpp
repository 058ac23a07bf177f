// The kinds of DRAM that main memory can be.
#pragma once

#include "support/names.hpp"
#include "support/units.hpp"

namespace tilesim {

enum class MemoryTechnology { hbm2, hbm2e, hbm3, hbm3e, hbm4, gddr6, gddr7, lpddr5x, ddr5 };
constexpr auto names_of(MemoryTechnology /*unused*/) {
  return names("hbm2", "hbm2e", "hbm3", "hbm3e", "hbm4", "gddr6", "gddr7", "lpddr5x", "ddr5");
}

// One stack, or one channel with the chips on it. docs/explanation/chip-costs.md says where the figures come
// from.
struct MemoryPart {
  bool stacked;  // on an interposer beside the dies
  Bandwidth bandwidth;
  Bytes capacity;
  double edge_mm;  // of the dies, which its interface takes
  double dollars_a_gb;
  JoulesPerByte energy;
  decltype(Area{} / Bandwidth{}) interface;
};

constexpr MemoryPart part_of(MemoryTechnology technology) {
  constexpr double kGiB = 0x1p30;
  constexpr EnumArray<MemoryTechnology, MemoryPart> kParts{{{
      {true, {320e9}, {8 * kGiB}, 11, 10, {110e-12}, {46e-12}},
      {true, {465e9}, {16 * kGiB}, 11, 10, {105e-12}, {46e-12}},
      {true, {820e9}, {24 * kGiB}, 11, 13, {70e-12}, {25e-12}},
      {true, {1230e9}, {36 * kGiB}, 11, 15, {55e-12}, {19e-12}},
      {true, {2800e9}, {48 * kGiB}, 12, 20, {45e-12}, {14e-12}},
      {false, {84e9}, {4 * kGiB}, 6, 3, {120e-12}, {80e-12}},
      {false, {112e9}, {6 * kGiB}, 6, 5, {90e-12}, {55e-12}},
      {false, {34.2e9}, {16 * kGiB}, 3.5, 4, {40e-12}, {110e-12}},
      {false, {51.2e9}, {256 * kGiB}, 9, 4, {150e-12}, {150e-12}},
  }}};
  return kParts[technology];
}

}  // namespace tilesim
