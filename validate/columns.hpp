// What the columns of a measurement file mean.
#pragma once

#include "support/csv.hpp"
#include "support/names.hpp"

namespace tilesim {

// What a row may have measured.
enum class Measured { latency_us, energy_j, hbm_bytes, l2_bytes, memory_bytes };
constexpr auto names_of(Measured /*unused*/) {
  return names("latency_us", "energy_j", "hbm_bytes", "l2_bytes", "memory_bytes");
}

struct ColumnMeaning {
  std::string key;          // tilesim's name for it; empty for a column of the user's own
  std::string near_miss{};  // the key that such a column may be a slip for
};

// One for each column. A name with a dot in it is left for the row's device to judge.
std::vector<ColumnMeaning> meanings_of(const CsvTable& table);

// On a row that runs a model, these spell out or change its shape.
bool is_geometry(std::string_view key);
// These choose the device and its software.
bool is_setup_name(std::string_view key);

// Whether a cell says that there is no figure, as an empty one or "n/a" does.
bool is_missing(std::string_view cell);

}  // namespace tilesim
