// Graphs as the text of a workload file.
#include <set>

#include "workloads/files/checks.hpp"
#include "workloads/files/entry.hpp"
#include "workloads/files/keys.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/graph/pattern_text.hpp"

namespace tilesim {
namespace files {
namespace {

class UniqueNames {
 public:
  std::string operator()(const std::string& name) {
    const int times = ++seen_[name];
    return times == 1 ? name : fmt::format("{}{}{}", name, kAnother, times);
  }

 private:
  std::map<std::string, int> seen_;
};

// Where there is only one of a thing, its keys stand in place of the list.
void add_list(Written& out, const char* key, std::vector<Json> items) {
  if (items.size() == 1) return out.json.update(items.front());
  out.json[key] = std::move(items);
}

// The formats of a graph's operators, in order. Its tensors know only their sizes.
std::vector<DType> formats_in(const OpGraph& graph) {
  std::vector<DType> formats;
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) {
      const auto add = [&](const auto& shape) {
        if constexpr (requires { shape.dtype; }) formats.push_back(shape.dtype);
        if constexpr (requires { shape.weight_dtype; }) formats.push_back(shape.weight_dtype);
        if constexpr (requires { shape.kv_dtype; }) formats.push_back(shape.kv_dtype);
        if constexpr (requires { shape.declaration; })
          formats.push_back(shape.declaration->kernels.front().dtype);
      };
      std::visit(add, op.shape);
    }
  }
  return formats;
}

// The tensors that more passes through than they hold, such as a window's KV cache in a long prefill.
std::vector<bool> wrapping_in(const OpGraph& graph) {
  std::vector<bool> wrapping(graph.tensors.size());
  const auto note = [&](TensorId tensor, Bytes reach) {
    if (tensor < kUnseen && reach > graph.tensors[tensor].bytes * kSlack) wrapping[tensor] = true;
  };
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) {
      for (const auto* uses : {&op.reads, &op.writes}) {
        for (const Use& use : *uses) note(use.tensor, use.offset + use.bytes);
      }
      const auto* declared = std::get_if<UserKernel>(&op.shape);
      if (declared == nullptr) continue;
      for (const Kernel& kernel : declared->declaration->kernels) {
        for (const Operand& operand : kernel.operands) note(operand.tensor, operand.footprint);
      }
    }
  }
  return wrapping;
}

class GraphWriter {
 public:
  GraphWriter(const OpGraph& graph, DType dtype) : graph_(graph), dtype_(dtype) {}

  Json write() {
    Written out;
    out.may("sampled", graph_.sampled, 0);
    out.may("copies", graph_.copies, 1);
    out.json["tensors"] = tensors();
    std::vector<Json> segments;
    for (const Segment& segment : graph_.segments) {
      Written one;
      one.may("repeats", segment.repeats, 1);
      UniqueNames unique;
      for (const Operator& op : segment.ops) one.json["ops"].push_back(operator_json(op, unique(op.name)));
      segments.push_back(std::move(one.json));
    }
    add_list(out, "segments", std::move(segments));
    return std::move(out.json);
  }

 private:
  Json tensors() {
    std::vector<DType> formats = formats_in(graph_);
    formats.insert(formats.begin(), dtype_);
    formats.insert(formats.end(), {DType::bf16, DType::fp32});
    const std::vector<bool> carried = carried_tensors(graph_);
    const std::vector<bool> wrapping = wrapping_in(graph_);
    UniqueNames unique;
    Json list = Json::array();
    for (const Tensor& tensor : graph_.tensors) {
      const auto fitting = std::ranges::find_if(
          formats, [&](DType type) { return element_size(type) * tensor.elements == tensor.bytes; });
      const DType dtype = dtypes_.emplace_back(fitting == formats.end() ? dtype_ : *fitting);
      Written out;
      out.need("name", names_.emplace_back(unique(tensor.name)));
      out.may("role", tensor.role, Role::activations);
      out.need("elements", tensor.elements);
      out.may("dtype", dtype, dtype_);
      out.may("bytes", tensor.bytes, element_size(dtype) * tensor.elements);
      out.may("wraps", static_cast<bool>(wrapping[list.size()]), false);
      out.may("carried", static_cast<bool>(carried[list.size()]), false);
      for (const Home& home : tensor.homes) out.json["place"][home.level] = Written::of(home.share);
      list.push_back(std::move(out.json));
    }
    return list;
  }

  // With `exact`, the sizes are spelt out, since reading narrows some tensors that are only named.
  Json uses_json(const std::vector<Use>& uses, bool exact) const {
    Json list = Json::array();
    for (const Use& use : uses) {
      Written part;
      part.need("tensor", names_[use.tensor]);
      part.need("bytes", use.bytes);
      part.may("offset", use.offset, {});
      const bool whole = use.bytes == graph_.tensors[use.tensor].bytes && !use.offset;
      list.push_back(whole && (!exact || list.empty()) ? Json(names_[use.tensor]) : part.json);
    }
    return list;
  }

  Json operator_json(Operator op, const std::string& name) const {
    Written out;
    out.need("name", name);
    out.need("op", std::string(kind_of(op.shape)));
    const auto* attention = std::get_if<Attention>(&op.shape);
    const bool exact = std::holds_alternative<Moe>(op.shape) ||
                       (attention != nullptr && (attention->window > 0 || attention->pattern));
    const auto format = [&](std::size_t index) {
      return index < op.reads.size() ? dtypes_[op.reads[index].tensor] : dtype_;
    };
    const auto add_uses = [&] {
      out.json["reads"] = uses_json(op.reads, exact);
      out.json["writes"] = uses_json(op.writes, false);
      out.may("component", op.component, usual_component(op.shape));
    };
    if (std::holds_alternative<UserKernel>(op.shape)) add_uses();
    std::visit([&](auto& shape) { add_shape(out, shape, {format(0), format(1)}); }, op.shape);
    add_uses();
    return std::move(out.json);
  }

  template <class Plain>
  static void add_shape(Written& out, Plain& shape, Formats formats) {
    keys(out, shape, formats);
  }

  static void add_shape(Written& out, Attention& shape, Formats formats) {
    std::vector<Json> sequences;
    for (Sequences& equal : shape.sequences) {
      Written one;
      keys(one, equal);
      sequences.push_back(std::move(one.json));
    }
    add_list(out, "sequences", std::move(sequences));
    keys(out, shape, formats);
    Fields pattern;
    add_fields(pattern, shape.pattern);
    for (const Field& field : pattern.all()) {
      if (shape.pattern) out.json[field.key] = field.print();
    }
  }

  void add_shape(Written& out, UserKernel& shape, Formats /*unused*/) const {
    const Declaration& declaration = *shape.declaration;
    Flops useful;
    for (const Kernel& kernel : declaration.kernels) useful += kernel.useful;
    out.may("flops", shape.useful, useful);
    out.may("workspace", declaration.workspace, {});
    out.may("timed_as_gemm", declaration.gemm, is_gemm(declaration.kernels.front().family));
    for (const Kernel& kernel : declaration.kernels) out.json["kernels"].push_back(kernel_json(kernel));
  }

  Json kernel_json(Kernel kernel) const {
    Written out;
    out.need("name", std::string(kernel.name));
    keys(out, kernel, {dtype_, dtype_});
    std::vector<Json> classes;
    for (const BlockClass& kind : kernel.grid.classes)
      classes.push_back({{"blocks", kind.blocks}, {"steps", Written::of(kind.steps)}});
    add_list(out, "grid", std::move(classes));
    out.may("grid_repeats", kernel.grid.repeats, 1);
    const auto nested = [&](const std::string& key, auto& value) {
      Written inner;
      keys(inner, value);
      if (!inner.json.empty()) out.json[key] = std::move(inner.json);
    };
    nested("mapping", kernel.mapping);
    for (const Part part : all_values<Part>()) nested(std::string(name_of(part)), kernel.compute[part]);
    out.may("useful", kernel.useful, issued_products(kernel));
    for (const Operand& operand : kernel.operands)
      out.json["operands"].push_back(operand_json(operand, kernel));
    return std::move(out.json);
  }

  Json operand_json(Operand operand, const Kernel& kernel) const {
    Written out;
    const bool named = operand.tensor < kUnseen;
    std::string name(kUnseenName);
    if (named) name = names_[operand.tensor];
    if (operand.tensor > kUnseen) name = fmt::format("@{}", operand.tensor - kFirstTemporary);
    out.need(operand.write ? "write" : "read", name);
    const bool even = named && operand.tile == operand.requested / kernel.runs(operand.part);
    keys(out, operand, kernel, named ? graph_.tensors[operand.tensor].bytes : Bytes{}, !even);
    for (const auto& [bytes, distance] : operand.rereads) {
      if (bytes) out.json["rereads"].push_back(Json::array({Written::of(bytes), Written::of(distance)}));
    }
    return std::move(out.json);
  }

  const OpGraph& graph_;
  DType dtype_;
  std::vector<std::string> names_;
  std::vector<DType> dtypes_;
};

Json pass_json(const WorkloadFile::Pass& pass, DType dtype) {
  Written out;
  out.may("weight", pass.weight, 1);
  std::vector<Json> micro_batches;
  for (const MicroBatches& equal : pass.step.micro_batches) {
    Written one;
    one.may("count", equal.count, 1);
    std::vector<Json> graphs;
    graphs.reserve(equal.graphs.size());
    for (const OpGraph& graph : equal.graphs) graphs.push_back(GraphWriter(graph, dtype).write());
    add_list(one, "graphs", std::move(graphs));
    if (pass.step.stages.size() > 1) one.json["handover"] = GraphWriter(equal.handover, dtype).write();
    micro_batches.push_back(std::move(one.json));
  }
  add_list(out, "micro_batches", std::move(micro_batches));
  return std::move(out.json);
}

void add_defaults(Written& out, const WorkloadFile& file) {
  out.may("stack", file.stack, "");
  out.may("system", file.system, "");
  out.may("benchmark", file.caller == Caller::benchmark, false);
  out.may("phase", file.phase, Phase::prefill);
  for (const auto& [key, text] : file.conditions) out.json[key] = text;
  for (auto [op, mapping] : file.pins) {
    const Fields fields = fields_of(mapping);
    for (const Field& field : fields.all()) {
      const Count value = parse_count(field.print());
      if (value != 0 || (field.key == "stream_k" && mapping.stream_k)) out.json["map"][op][field.key] = value;
    }
  }
}

}  // namespace
}  // namespace files

std::string workload_text(const WorkloadFile& file) {
  using files::Json;
  const ShardedStep& first = file.passes.front().step;
  const std::vector<DType> formats = files::formats_in(first.micro_batches.front().graphs.front());
  const DType dtype = formats.empty() ? DType::bf16 : activation_type(formats.front());
  files::Written out;
  out.json["format_version"] = kFormatVersion;
  out.need("name", file.name);
  files::add_defaults(out, file);
  out.need("dtype", dtype);
  Layout layout = first.layout;
  files::keys(out, layout);
  for (const auto& [layers, kind] : first.stages) {
    if (first.stages.size() > 1)
      out.json["stages"].push_back({{"graph", kind}, {"layers", layers.end - layers.first}});
  }
  std::vector<Json> passes;
  passes.reserve(file.passes.size());
  for (const WorkloadFile::Pass& pass : file.passes) passes.push_back(files::pass_json(pass, dtype));
  files::add_list(out, "passes", std::move(passes));
  return files::laid_out(out.json);
}

}  // namespace tilesim
