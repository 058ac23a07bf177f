// What an engine does around a model's kernels.
#pragma once

#include "support/fields.hpp"

namespace tilesim {

struct Serving {
  Seconds sequence_host;
};

inline void add_fields(Fields& fields, Serving& serving) {
  fields.add("serving.sequence_host", serving.sequence_host, {0, 1e-3},
             "the host's time for each sequence of a step");
}

}  // namespace tilesim
