// The command line.
#pragma once

#include <optional>
#include <string>

namespace tilesim::probe {

enum class Mode { kMeasure, kDescribe, kSelfTest, kOnce, kHelp };

struct Options {
  Mode mode = Mode::kMeasure;
  std::string out, shapes, shapes_name, hardware;
  bool resume = false, overwrite = false, steady = false;
  int device = 0;
  std::optional<bool> warm;
};

Options parse_options(int argc, char* const* argv);
// Refuses, before any GPU work, an output that cannot be written or would destroy a file unasked.
void check_paths(const Options& options);
const char* usage();

}  // namespace tilesim::probe
