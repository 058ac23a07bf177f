// A training step's passes, with a track for each pipeline stage.
#pragma once

#include "frontend/timeline/timeline_writer.hpp"
#include "workloads/run/training.hpp"

namespace tilesim {

void draw_schedule(TimelineWriter& writer, const Trained& trained);

}  // namespace tilesim
