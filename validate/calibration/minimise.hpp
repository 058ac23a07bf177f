// Bounded minimisation, by NLopt.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "support/fields.hpp"

namespace tilesim {

enum class Derivatives { given, none };

// Returns the value at `point`, and fills `gradient` unless that is empty.
using CostFunction = std::function<double(std::span<const double> point, std::span<double> gradient)>;

// Moves `point` to the best place found, and returns the value there.
double minimise(std::vector<double>& point, std::span<const Bounds> box, Derivatives derivatives,
                CostFunction objective);

}  // namespace tilesim
