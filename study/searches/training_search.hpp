// The best way to train on one layout.
#pragma once

#include "study/searches/layout_trial.hpp"

namespace tilesim {

// Chooses the micro-batches, and whichever of zero, recompute, interleave and sequence_parallel the run's
// spec does not give.
LayoutTrial best_training(const Answer& prepared, const Layout& layout, Seconds max_time);

}  // namespace tilesim
