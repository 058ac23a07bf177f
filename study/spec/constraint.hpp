// A condition on a row: "fits", "area_mm2<=814", "time_us<50ms".
#pragma once

#include "study/rows/table.hpp"

namespace tilesim {

class Constraint {
 public:
  Constraint(std::string_view text, const Columns& columns);

  // An empty cell meets none.
  bool met_by(const Row& row) const;
  // By how much it is not met, over the limit; 0 if it is.
  double excess_in(const Row& row) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::size_t column_ = 0;
  std::string relation_ = "=";
  double limit_ = 1;
};

}  // namespace tilesim
