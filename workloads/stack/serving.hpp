// What an engine does around a model's kernels.
#pragma once

#include "support/fields.hpp"

namespace tilesim {

// What runs while a collective does.
enum class Overlap {
  none,
  independent,  // kernels that do not need its result, such as a shared expert's
  two_batch,    // those, and the other half of the batch
};
constexpr auto names_of(Overlap /*unused*/) { return names("none", "independent", "two_batch"); }

struct Serving {
  Seconds sequence_host;
  Overlap overlap = Overlap::none;
};

inline void add_fields(Fields& fields, Serving& serving) {
  fields.add("launch.sequence_host", serving.sequence_host, {0, 1e-3},
             "the same, for each sequence of the step");
  fields.add("launch.overlap", serving.overlap,
             "what runs during a collective: none, independent kernels, or two_batch");
}

}  // namespace tilesim
