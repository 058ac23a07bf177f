#include "workloads/graph/pattern_text.hpp"

namespace tilesim {

void add_fields(Fields& /*fields*/, std::shared_ptr<const AttentionPattern>& /*pattern*/) {}

}  // namespace tilesim
