// The collective algorithms that a stack has.
#pragma once

#include "support/fields.hpp"

namespace tilesim {

struct CollectiveLibrary {
  bool own_all_reduce = false;
};

inline void add_fields(Fields& fields, CollectiveLibrary& library) {
  fields.add("collectives.own_all_reduce", library.own_all_reduce,
             "has one-shot and two-shot kernels of its own for small messages");
}

}  // namespace tilesim
