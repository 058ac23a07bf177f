// Physical parameters of a device's links.
#pragma once

#include "support/fields.hpp"

namespace tilesim {

struct LinkProfile {
  double sustained = 0.8;
};

inline void add_parameters(Fields& fields, LinkProfile& link) {
  fields.add("link.sustained", link.sustained, {0.3, 1}, "of a link's nominal bandwidth");
}

}  // namespace tilesim
