// Graphs as the text of a workload file.

#include "workloads/files/checks.hpp"
#include "workloads/files/operator_entry.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/kernels/declaration.hpp"
#include "workloads/operators/operator_type.hpp"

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

  Json operator_json(const Operator& op, const std::string& name) const {
    const OperatorType& type = operator_type(kind_of(op.shape));
    const auto format = [&](std::size_t index) {
      return index < op.reads.size() ? dtypes_[op.reads[index].tensor] : dtype_;
    };
    OperatorWriter out{{}, {format(0), format(1)}, dtype_, graph_.tensors, names_};
    out.need("name", name);
    out.need("op", std::string(type.name));
    const auto add_uses = [&] {
      out.json["reads"] = uses_json(op.reads, out.exact);
      out.json["writes"] = uses_json(op.writes, false);
      out.may("component", op.component, type.component);
    };
    // Declared kernels run to many lines, so they come last.
    if (std::holds_alternative<UserKernel>(op.shape)) add_uses();
    type.write(out, op.shape);
    add_uses();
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
  out.may("stack_version", file.stack_version, "");
  out.may("system", file.system, "");
  if (file.saved_on) {
    out.json["saved_on"]["hw"] = file.saved_on->hardware;
    for (const auto& [key, text] : file.saved_on->changes) out.json["saved_on"]["set"][key] = text;
  }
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
