// The parts of a page that show one run, each drawn from that run's JSON.
#pragma once

#include "frontend/report/bars.hpp"
#include "frontend/report/node.hpp"
#include "frontend/report/palette.hpp"

namespace tilesim::report {

Markup operator_times(const Node& run, Palette& palette);
Markup roofline(const Node& run, Palette& palette);
Markup utilisation(const Node& run, Palette& palette);
Markup kernel_sections(const Node& run, Palette& palette);

// The time of a run, an operator or a kernel, by what it waited for.
std::vector<Bar::Part> wait_parts(const Node& timed, Palette& palette);
Markup basis_of(const Node& run);
Markup inputs_of(const Node& run);
double memory_needed(const Node& run);

// The whole page of a server, whose JSON has its `pictures`.
std::string serving_page(const Node& run);

}  // namespace tilesim::report
