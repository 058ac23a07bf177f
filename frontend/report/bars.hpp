// Stacked horizontal bars. Their names are the page's own text, so they wrap and never collide.
#pragma once

#include "frontend/report/markup.hpp"
#include "frontend/report/scale.hpp"

namespace tilesim::report {

struct Bar {
  struct Part {
    std::string name;
    double value = 0;
    std::string paint;
  };
  Markup name;
  std::vector<Part> parts;
  Markup value;  // written beside it
};

// With an axis and a legend of the named parts. A `limit` above 0 is a line across the bars.
Markup bar_chart(const std::vector<Bar>& bars, std::string_view quantity, const AxisUnit& unit,
                 double limit = 0);

}  // namespace tilesim::report
