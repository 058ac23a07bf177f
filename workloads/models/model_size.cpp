#include "workloads/models/model_size.hpp"

#include "workloads/graph/memory_use.hpp"
#include "workloads/models/layers.hpp"
#include "workloads/models/vision.hpp"

namespace tilesim {
namespace {

constexpr auto kParts = names("Embedding and head", "QKV", "Output projection", "FFN", "Router",
                              "Routed experts", "Shared experts", "Norms");
enum WeightPart : std::size_t { kEmbedding, kQkv, kOutput, kFfn, kRouter, kRouted, kShared, kNorms };

std::string_view part_holding(const Operator& op) {
  if (op.component == Component::norm) return kParts[kNorms];
  for (const Mixer* mixer : mixers()) {
    if (!mixer->title.empty() && op.name.starts_with(mixer->name)) return mixer->title;
  }
  if (op.name.starts_with("index_")) return "Indexer";
  if (op.component == Component::attention) return kParts[op.name == "o_proj" ? kOutput : kQkv];
  if (op.component != Component::ffn) return kParts[kEmbedding];
  if (op.name == "router") return kParts[kRouter];
  if (op.name.starts_with("layer_input")) return kParts[kEmbedding];
  if (op.name.starts_with("latent_")) return kParts[kShared];
  if (op.name == "experts") return kParts[kRouted];
  return kParts[op.name.starts_with("shared_") ? kShared : kFfn];
}

}  // namespace

ModelSize model_size(const Model& model) {
  const auto graph_of = [&](Count tokens) {
    return build_graph(model, {.seq = tokens, .kv_reserve = KvReserve::full}, {}, {});
  };
  const OpGraph graph = graph_of(1);
  const Bytes first = memory_use(graph, nullptr).kv_cache;
  ModelSize size{.kv_bytes_per_token = memory_use(graph_of(2), nullptr).kv_cache - first};
  size.state_bytes_per_sequence = first - size.kv_bytes_per_token;
  for (const std::string_view part : kParts) size.parts.emplace_back(part, 0);
  std::vector<bool> counted(graph.tensors.size());
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) {
      const std::string_view name = part_holding(op);
      auto part = std::ranges::find(size.parts, name, &std::pair<std::string, double>::first);
      if (part == size.parts.end()) part = size.parts.emplace(part, name, 0);
      for (const Use& use : op.reads) {
        const Tensor& tensor = graph.tensors[use.tensor];
        if (tensor.role != Role::weights || counted[use.tensor]) continue;
        counted[use.tensor] = true;
        part->second += tensor.elements() * segment.repeats;
      }
    }
  }
  std::erase_if(size.parts, [](const auto& part) { return part.second == 0; });
  for (const auto& [part, parameters] : size.parts) {
    size.parameters += parameters;
    size.active_parameters +=
        part == kParts[kRouted] ? parameters / as_double(model.experts.count) * as_double(model.experts.top_k)
                                : parameters;
  }
  if (model.vision.layers > 0) {
    OpGraph tower;
    add_vision_tower(tower, model, {.images = 1}, {}, {}, 1);
    size.vision_parameters = memory_use(tower, nullptr).weights / element_size(DType::bf16);
  }
  return size;
}

}  // namespace tilesim
