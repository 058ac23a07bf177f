// What a Pareto front is taken over.
#pragma once

#include "study/rows/table.hpp"

namespace tilesim {

// A column, perhaps for all of a point's devices and for each unit of another column.
struct Objective {
  std::string name;  // with its unit at the end, as a column's is
  std::size_t column = 0;
  bool maximised = false;
  std::optional<std::size_t> times = {};
  std::optional<std::size_t> per = {};

  // Nothing where the cell is empty.
  std::optional<double> value_in(const Row& row) const;
};
using Objectives = std::vector<Objective>;

// Each of `chosen` is a column of numbers, with "max:" or "min:" in front where its name leaves a doubt. If
// there are none: time, energy and area, and where the work may differ between rows, its rate too.
Objectives objectives_of(const Columns& columns, const std::vector<std::string>& chosen);

}  // namespace tilesim
