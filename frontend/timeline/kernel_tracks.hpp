// What one kernel does to each level of memory, and on each core.
#pragma once

#include "frontend/timeline/replay.hpp"
#include "frontend/timeline/timeline_writer.hpp"

namespace tilesim {

// Of a launch that has a kernel, over the stretch in which that runs.
void draw_levels(TimelineWriter& writer, const NumberedLaunch& numbered, const PlannedKernel& planned,
                 Stretch running);
void draw_cores(TimelineWriter& writer, const NumberedLaunch& numbered, const PlannedKernel& planned,
                Stretch running, Detail detail);

}  // namespace tilesim
