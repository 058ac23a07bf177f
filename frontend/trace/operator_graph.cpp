#include "frontend/trace/operator_graph.hpp"

#include <set>

#include "frontend/timeline/launch_schedule.hpp"
#include "frontend/timeline/replay.hpp"

namespace tilesim {
namespace {

class OperatorPicture {
 public:
  OperatorPicture(Dot& dot, const InspectedGraph& graph, const Answer& answer)
      : dot_(dot), graph_(graph.graph), answer_(answer), launches_(number_launches(graph)) {
    const Operator* previous = nullptr;
    for (const CriticalLaunch& critical : critical_launches(graph.queue)) {
      const Operator* op = launches_[critical.index].op;
      (critical.on_host ? on_host_ : on_device_).insert(op);
      if (previous != nullptr && previous != op) path_.emplace(previous, op);
      previous = op;
    }
  }

  void draw() {
    for (const Segment& segment : graph_.segments) {
      const double count = segment.repeats * as_double(graph_.copies);
      if (answer_.run.model) dot_.open_cluster({fmt::format("{} x {}", segment_name(segment), count)});
      for (const Operator& op : segment.ops) draw_op(op);
      if (answer_.run.model) dot_.close_cluster();
      add_tensors(segment);
      // A segment may have been run once and multiplied.
      if (segment.repeats > 1 && on_device_.contains(&segment.ops.back()) &&
          on_device_.contains(&segment.ops.front()))
        path_.emplace(&segment.ops.back(), &segment.ops.front());
    }
    for (const auto& [from, to] : path_) edges_[{nodes_.at(from), nodes_.at(to)}].critical = true;
    for (const auto& [ends, edge] : edges_) {
      const bool backward = ends.second <= ends.first;
      const Dot::Stroke stroke = backward               ? Dot::Stroke::dashed
                                 : edge.tensors.empty() ? Dot::Stroke::dotted
                                                        : Dot::Stroke::solid;
      dot_.edge(ends.first, ends.second, edge.tensors,
                {.critical = edge.critical, .stroke = stroke, .backward = backward});
    }
  }

 private:
  struct Edge {
    Dot::Lines tensors;
    bool critical = false;
  };

  void draw_op(const Operator& op) {
    Metrics metrics;
    for (const NumberedLaunch& numbered : launches_) {
      if (numbered.op == &op) metrics.add(numbered.launch->metrics);
    }
    Dot::Lines lines{op.name, fmt::format("{}, {}", op.type().name, rounded_text(metrics.time)),
                     fmt::format("bound: {}", metrics.bound(answer_.setup.device.hardware))};
    if (!metrics.time) lines.back() = "hidden";
    for (const Role role : {Role::weights, Role::kv_cache}) {
      Bytes read;
      for (const Use& use : op.reads) read += graph_.tensors[use.tensor].role == role ? use.bytes : Bytes{};
      if (read) lines.push_back(fmt::format("{} {}", name_of(role), rounded_text(read)));
    }
    const bool launch_only = on_host_.contains(&op) && !on_device_.contains(&op);
    nodes_[&op] = dot_.node(lines, {.critical = launch_only || on_device_.contains(&op),
                                    .stroke = launch_only ? Dot::Stroke::dashed : Dot::Stroke::solid});
  }

  void add_tensors(const Segment& segment) {
    std::vector<std::pair<Dot::Node, Use>> inputs;  // that no earlier operator of the segment wrote
    std::set<TensorId> written;
    for (const Operator& op : segment.ops) {
      for (const Use& use : op.reads) {
        if (const auto writer = writers_.find(use.tensor); writer != writers_.end())
          add_tensor(writer->second, nodes_.at(&op), use);
        if (!written.contains(use.tensor)) inputs.emplace_back(nodes_.at(&op), use);
      }
      for (const Use& use : op.writes) {
        writers_[use.tensor] = nodes_.at(&op);
        written.insert(use.tensor);
      }
    }
    // The next repeat reads what this one left in the same buffers.
    for (const auto& [reader, use] : inputs) {
      if (segment.repeats > 1 && written.contains(use.tensor) &&
          graph_.tensors[use.tensor].role == Role::activations)
        add_tensor(writers_.at(use.tensor), reader, use);
    }
  }

  void add_tensor(Dot::Node from, Dot::Node to, const Use& use) {
    edges_[{from, to}].tensors.push_back(
        fmt::format(" {} {} ", graph_.tensors[use.tensor].name, rounded_text(use.bytes)));
  }

  Dot& dot_;
  const OpGraph& graph_;
  const Answer& answer_;
  std::vector<NumberedLaunch> launches_;
  std::set<const Operator*> on_host_;
  std::set<const Operator*> on_device_;
  std::set<std::pair<const Operator*, const Operator*>> path_;
  std::map<const Operator*, Dot::Node> nodes_;
  std::map<TensorId, Dot::Node> writers_;
  std::map<std::pair<Dot::Node, Dot::Node>, Edge> edges_;
};

}  // namespace

void draw_operators(Dot& dot, const InspectedGraph& graph, const Answer& answer) {
  OperatorPicture(dot, graph, answer).draw();
}

}  // namespace tilesim
