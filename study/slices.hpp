// A study's results over one or two keys at a time, for curves and heat maps.
#pragma once

#include "study/study.hpp"

namespace tilesim {

// Where several points share a cell, it has the best: a feasible one before any other.
struct Slice {
  struct Side {
    std::string key;  // empty where there is only the other side
    std::vector<std::string> labels;
    std::optional<std::string> unit;  // if its values are amounts
  };
  struct Best {
    double value = 0;  // 0 where no point ran
    double at = 0;     // its amount along `across`
    bool feasible = false;
  };

  std::string measure;  // a column
  Side across;
  Side down;
  std::vector<std::vector<Best>> cells;  // down, then across
  bool exact = true;                     // no two points share a cell
};

struct Slices {
  std::vector<Slice> curves;  // with a line for each label of `down`
  std::vector<Slice> heat_maps;
};

// Their number and size are bounded, however large the study.
Slices slices_of(const Study& study, const RowSource& rows);

}  // namespace tilesim
