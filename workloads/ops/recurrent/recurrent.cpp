#include "workloads/ops/recurrent/recurrent.hpp"

namespace tilesim {

void add_recurrent(OpTypes& types) {
  types.push_back(&delta_rule_type());
  types.push_back(&ssm_scan_type());
}

}  // namespace tilesim
