// A sweep's results over one or two of its keys.
#pragma once

#include "frontend/report/node.hpp"

namespace tilesim::report {

// Nothing, where no point ran.
Markup curves_of(const Node& slice);
Markup heat_map_of(const Node& slice);

}  // namespace tilesim::report
