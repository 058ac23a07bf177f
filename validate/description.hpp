// Finishes a hardware file of the probe's, which has no simulator to try its figures on.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tilesim {

struct Description {
  std::string text;
  std::vector<std::string> misses;  // a sentence for each microbenchmark that is still over 5% off
};

// Simulates the microbenchmarks that the file lists, and moves the chip's values until they take as long as
// they did: how much of L2 is usable, the share of the matrix rate, and the energies that set the clock.
// Throws InputError for any file but the probe's.
Description finish_description(const std::filesystem::path& file);

}  // namespace tilesim
