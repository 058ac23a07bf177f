// The sections that only a training step's page has.
#pragma once

#include "frontend/report/markup.hpp"
#include "frontend/report/node.hpp"

namespace tilesim::report {

Markup training_sections(const Node& run);

}  // namespace tilesim::report
