// A segment's edges: which operator reads what another wrote.
#pragma once

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <span>

#include "workloads/graph/op_graph.hpp"

namespace tilesim {

inline Bytes end_of(const Use& use) { return use.offset + use.bytes; }

inline bool overlap(const Use& a, const Use& b) {
  return a.tensor == b.tensor && a.offset < end_of(b) && b.offset < end_of(a);
}

inline bool covers(const Use& a, const Use& b) {
  return a.tensor == b.tensor && a.offset <= b.offset && end_of(b) <= end_of(a);
}

// Vertices are positions among the operators. An edge runs from each to those that read the activations that
// it wrote, and carries that read. Operators repeat, so what the first ones read may come from the last.
using Dataflow = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, Use>;
Dataflow dataflow_of(const OpGraph& graph, std::span<const Operator> ops);

// Whether `to` depends on `from` within one repeat.
bool feeds(const Dataflow& dataflow, std::size_t from, std::size_t to);

}  // namespace tilesim
