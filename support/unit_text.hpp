// Quantities as text: "40 MiB", "2039 GB/s", "206 clk".
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "support/units.hpp"

namespace tilesim {

struct Reading {
  double value;
  Dimension dimension;
};

// Throws InputError, listing the units that would do, unless the unit has one of these dimensions.
Reading parse_reading(std::string_view text, std::initializer_list<Dimension> allowed);

// Every digit, in the unit that reads best; `parse_reading` takes it back.
std::string exact_text(Reading reading);

// Three significant digits, for tables. Sizes are decimal.
std::string rounded_text(Reading reading);

template <Dimension D>
std::string exact_text(Quantity<D> quantity) {
  return exact_text({quantity.value, D});
}

template <Dimension D>
std::string rounded_text(Quantity<D> quantity) {
  return rounded_text({quantity.value, D});
}

// Three significant digits and no exponent: 0.0123, 12.3, 1230.
std::string rounded_text(double number);

}  // namespace tilesim
