#include "workloads/files/checks.hpp"
#include "workloads/graph/dataflow.hpp"

#include <algorithm>

namespace tilesim::files {
namespace {

std::vector<Operator> in_order(const OpGraph& graph) {
  std::vector<Operator> ops;
  for (const Segment& segment : graph.segments) ops.insert(ops.end(), segment.ops.begin(), segment.ops.end());
  return ops;
}

struct EarlyRead {
  TensorId tensor;
  std::size_t reader;
  std::size_t writer;
};

// An operator that updates an input in place is its first writer, and so waits for no other.
std::vector<EarlyRead> early_reads(const OpGraph& graph, const std::vector<Operator>& ops) {
  std::vector<std::size_t> first_writer(graph.tensors.size(), ops.size());
  for (std::size_t index = ops.size(); index-- > 0;) {
    for (const Use& use : ops[index].writes) first_writer[use.tensor] = index;
  }
  std::vector<EarlyRead> found;
  for (std::size_t index = 0; index < ops.size(); ++index) {
    for (const Use& use : ops[index].reads) {
      const std::size_t writer = first_writer[use.tensor];
      if (graph.tensors[use.tensor].role == Role::activations && writer > index && writer < ops.size())
        found.push_back({use.tensor, index, writer});
    }
  }
  return found;
}

}  // namespace

void check_order(const OpGraph& graph, const std::vector<bool>& carried,
                 const std::vector<std::string>& places) {
  const std::vector<Operator> ops = in_order(graph);
  for (const auto& [tensor, reader, writer] : early_reads(graph, ops)) {
    if (carried[tensor]) continue;
    throw InputError(
        "{}: '{}' reads '{}' before '{}' at {} writes it, {}; if it comes from the previous repeat, mark the "
        "tensor \"carried\": true",
        places[reader], ops[reader].name, graph.tensors[tensor].name, ops[writer].name, places[writer],
        feeds(dataflow_of(graph, ops), reader, writer) ? "and the two form a cycle"
                                                       : "so it is listed before its producer");
  }
}

std::vector<bool> carried_tensors(const OpGraph& graph) {
  std::vector<bool> carried(graph.tensors.size());
  for (const EarlyRead& read : early_reads(graph, in_order(graph))) carried[read.tensor] = true;
  return carried;
}

}  // namespace tilesim::files
