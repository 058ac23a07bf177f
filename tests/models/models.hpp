// Shorthand for the tests of models and their graphs.
#pragma once

#include <algorithm>

#include "catch.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "scratch.hpp"
#include "workloads/graph/memory_use.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/models/model_size.hpp"
#include "workloads/models/transformer.hpp"
#include "workloads/ops/gemm/gemm.hpp"
#include "workloads/ops/rows/rows.hpp"
#include "workloads/passes/capacity.hpp"
#include "workloads/passes/fusion.hpp"

namespace tilesim {

inline Model from_json(std::string_view json) { return load_model(Scratch().write("config.json", json)); }

// A small config of the given type. Keys in `more` take the place of its own.
inline Model small_model(std::string_view type, std::string_view more = "") {
  std::vector<std::string> members{fmt::format(R"("model_type": "{}")", type)};
  for (const auto& [key, size] : {std::pair{"num_hidden_layers", 12},
                                  {"hidden_size", 1024},
                                  {"num_attention_heads", 32},
                                  {"intermediate_size", 4096},
                                  {"vocab_size", 1000}}) {
    if (more.find(fmt::format(R"("{}")", key)) == std::string_view::npos)
      members.push_back(fmt::format(R"("{}": {})", key, size));
  }
  if (!more.empty()) members.emplace_back(more);
  return from_json('{' + join(members, ", ") + '}');
}

inline Model changed(std::string_view source, const Settings& settings) {
  Model model = load_model(source);
  change_model(model, settings);
  return model;
}

inline OpGraph graph_of(const Model& model, const Step& step, const Fusion& fusion = {}) {
  static const Hardware kHardware = load_hardware("b200");
  OpGraph graph = build_graph(model, step, resolve_precision(model, step, kHardware), fusion);
  if (step.fusion) fuse(graph, fusion);
  return graph;
}

inline MemoryUse memory_of(const Model& model, const Step& step) {
  return memory_use(graph_of(model, step), nullptr);
}

inline std::string names_in(const Segment& segment) {
  std::vector<std::string> all;
  all.reserve(segment.ops.size());
  for (const Operator& op : segment.ops) all.push_back(op.name);
  return join(all, " ");
}

// The first of that name.
inline Operator op_named(const OpGraph& graph, std::string_view name) {
  for (const Segment& segment : graph.segments) {
    const auto found = std::ranges::find(segment.ops, name, &Operator::name);
    if (found != segment.ops.end()) return *found;
  }
  throw std::logic_error("no operator " + std::string(name));
}

template <class Kind>
Kind shape_of(const OpGraph& graph, std::string_view name) {
  return op_named(graph, name).attributes.as<Kind>();
}

// Of every operator of one measurement op, or of all.
inline double flops_in(const OpGraph& graph, std::string_view kind = "") {
  double total = 0;
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) {
      if (kind.empty() || op.type().name == kind) total += useful_flops(op).value * segment.repeats;
    }
  }
  return total;
}

}  // namespace tilesim
