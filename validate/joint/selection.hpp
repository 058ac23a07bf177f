// Which values earn their place.
#pragma once

#include "validate/calibration/fit.hpp"

namespace tilesim {

// Whether it belongs to a kind of work that brings a few values of its own: a family after the row kernels,
// the exchange of tokens, or collectives across nodes.
bool is_added(const Value& value);

// Frees at most `most` values and takes the shifts from the rest, by the slopes of the fitter's last survey.
// Starting from all that the samples reach, it drops the one whose work the others can best take over, again
// and again (Hassibi and Stork's "optimal brain surgeon"). It goes on while that costs next to nothing.
// Added kinds have `most_added` besides.
void select_values(const Fitter& fitter, Count most, Count most_added);

}  // namespace tilesim
