#include "workloads/ops/sparse/sparse.hpp"

namespace tilesim {

std::vector<SizedOperator::Key> scored_keys(std::initializer_list<SizedOperator::Key> others) {
  using Axis = SizedOperator::Axis;
  std::vector<SizedOperator::Key> keys{
      {"batch", "number of sequences", Axis::tokens, 1},
      {"q_len", "new tokens of each sequence", Axis::tokens},
      {"kv_len", "context of each sequence, with the new tokens", Axis::tokens}};
  keys.insert(keys.end(), others);
  return keys;
}

SizedOperator::Key split_key() {
  return SizedOperator::Key::choice(
      "split_keys", "on splits a query's keys among blocks, as decode kernels do", {"off", "on"});
}

void add_sparse(OpTypes& types) {
  types.push_back(index_scores({}, 0, 0, false, {}).type);
  types.push_back(top_k_of({}, 0, false).type);
  types.push_back(sparse_mla({}, 0, 0, 0, 0, {}, {}).type);
}

}  // namespace tilesim
