// The ways a run or a row can fail. Any other exception ends the run with status 1.
#pragma once

#include <stdexcept>

namespace tilesim::probe {

// A flag or a file is wrong: status 2.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// This row cannot be measured here; the others can.
struct Skip : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A kernel disagrees with its reference. Its time is not recorded, and the run ends with status 1.
struct WrongResult : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace tilesim::probe
