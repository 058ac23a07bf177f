// A measurement file with its predictions added.
#pragma once

#include "validate/suite.hpp"

namespace tilesim {

// The user's cells come back as they were. After them come predicted_us, note, expected_error_pct and one
// column for each quantity, but where an earlier prediction has left those columns already.
std::string predicted_table(const Suite& suite, const std::vector<Prediction>& predictions,
                            const std::vector<Measured>& quantities);

}  // namespace tilesim
