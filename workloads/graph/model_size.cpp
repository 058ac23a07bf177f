#include "workloads/graph/model_size.hpp"

#include "workloads/graph/capacity.hpp"

namespace tilesim {
namespace {

enum class Part { embedding, qkv, output, ffn, router, experts, shared, norms };
constexpr auto names_of(Part /*unused*/) {
  return names("Embedding and head", "QKV", "Output projection", "FFN", "Router", "Routed experts",
               "Shared experts", "Norms");
}

Part part_of(const Operator& op) {
  if (op.component == Component::norm) return Part::norms;
  if (op.component == Component::attention) return op.name == "o_proj" ? Part::output : Part::qkv;
  if (op.component != Component::ffn) return Part::embedding;
  if (op.name == "router") return Part::router;
  if (op.name == "experts") return Part::experts;
  return op.name.starts_with("shared_") ? Part::shared : Part::ffn;
}

}  // namespace

ModelSize model_size(const Model& model) {
  const OpGraph graph = build_graph(model, {.seq = 1, .fusion = false}, {}, {});
  EnumArray<Part, double> parameters{};
  std::vector<bool> counted(graph.tensors.size());
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) {
      for (const Use& use : op.reads) {
        const Tensor& tensor = graph.tensors[use.tensor];
        if (tensor.role != Role::weights || counted[use.tensor]) continue;
        counted[use.tensor] = true;
        parameters[part_of(op)] += tensor.elements * segment.repeats;
      }
    }
  }
  ModelSize size{.kv_bytes_per_token = memory_use(graph, nullptr).kv_cache};
  for (const Part part : all_values<Part>()) {
    if (parameters[part] == 0) continue;
    size.parts.emplace_back(name_of(part), parameters[part]);
    size.parameters += parameters[part];
    size.active_parameters +=
        part == Part::experts ? parameters[part] / product(model.experts.count) * product(model.experts.top_k)
                              : parameters[part];
  }
  return size;
}

}  // namespace tilesim
