#include "workloads/graph/dataflow.hpp"

#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/filtered_graph.hpp>

namespace tilesim {

Dataflow dataflow_of(const OpGraph& graph, std::span<const Operator> ops) {
  std::vector<std::pair<std::size_t, std::size_t>> edges;
  Uses carried;
  edges.reserve(2 * ops.size());
  carried.reserve(2 * ops.size());
  for (std::size_t consumer = 0; consumer < ops.size(); ++consumer) {
    for (const Use& read : ops[consumer].reads) {
      bool open = graph.tensors[read.tensor].role == Role::activations;
      for (std::size_t back = 1; open && back <= ops.size(); ++back) {
        const std::size_t producer = consumer >= back ? consumer - back : consumer + ops.size() - back;
        for (const Use& write : ops[producer].writes) {
          if (!overlap(write, read)) continue;
          edges.emplace_back(producer, consumer);
          carried.push_back(read);
          open = open && !covers(write, read);
        }
      }
    }
  }
  return {boost::edges_are_unsorted_multi_pass, edges.begin(), edges.end(), carried.begin(), ops.size()};
}

bool feeds(const Dataflow& dataflow, std::size_t from, std::size_t to) {
  const std::function<bool(Dataflow::edge_descriptor)> forward = [&](auto edge) {
    return source(edge, dataflow) < target(edge, dataflow);
  };
  std::vector<boost::default_color_type> colors(num_vertices(dataflow));
  boost::breadth_first_search(boost::make_filtered_graph(dataflow, forward), from,
                              boost::color_map(colors.data()));
  return colors[to] != boost::white_color;
}

}  // namespace tilesim
