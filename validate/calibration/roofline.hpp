// The control: a roofline with a fitted share of peak, share of bandwidth and launch cost.
#pragma once

#include <span>
#include <vector>

#include "support/units.hpp"

namespace tilesim {

struct RooflinePoint {
  Seconds arithmetic;  // useful FLOPs at the datasheet peak
  Seconds memory;      // compulsory bytes at the datasheet bandwidth
  Seconds measured;
};

// The errors, in percent, of the roofline that fits these points best.
std::vector<double> roofline_errors(std::span<const RooflinePoint> points);

}  // namespace tilesim
