#include "workloads/graph/placement.hpp"

namespace tilesim {

void add_fields(Fields& /*fields*/, Placement& /*placement*/) {}

}  // namespace tilesim
