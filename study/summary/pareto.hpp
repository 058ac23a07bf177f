// The rows that no other beats in every objective at once.
#pragma once

#include "study/summary/objectives.hpp"
#include "support/small_vector.hpp"

namespace tilesim {

// Only feasible rows count, and of equal ones the first.
class ParetoFront {
 public:
  ParetoFront(const Columns& columns, Objectives objectives);

  // Dominated rows are dropped on the way, so memory follows the front and not the study.
  void add(Row row);
  // Counted in the order of `add`, from 0. The best in the first objective comes first.
  std::vector<Count> members();
  // Their rows, in the same order.
  std::vector<Row> rows() &&;

 private:
  struct Entry {
    SmallVector<double, 4> costs;  // at least three
    Count position;
    Row row;
  };
  void prune();

  Objectives objectives_;
  std::size_t feasible_;
  std::vector<Entry> entries_;
  std::size_t prune_at_ = 1024;
  Count added_ = 0;
};

}  // namespace tilesim
