// How far predictions are from measurements.
#pragma once

#include <vector>

namespace tilesim {

// In percent of the measured value; positive where the prediction is the larger.
inline double error_pct(double predicted, double measured) { return 100 * (predicted / measured - 1); }

// Of the errors' sizes, but for `bias`, which is their signed mean.
struct Score {
  std::size_t rows = 0;
  double mean = 0;
  double median = 0;
  double p90 = 0;
  double bias = 0;
};

Score score(std::vector<double> errors_pct);

}  // namespace tilesim
