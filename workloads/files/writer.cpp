// Graphs as the text of a workload file.

#include "workloads/files/checks.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/ops/interface/operator_entry.hpp"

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

class GraphWriter {
 public:
  GraphWriter(const OpGraph& graph, DType dtype)
      : graph_(graph), dtype_(dtype), wraps_(graph.tensors.size()) {
    UniqueNames unique;
    for (const Tensor& tensor : graph.tensors) names_.push_back(unique(tensor.name));
  }

  Json write() {
    Written out;
    out.may("sampled", graph_.sampled, 0);
    out.may("copies", graph_.copies, 1);

    std::vector<Json> segments;
    for (const Segment& segment : graph_.segments) {
      Written one;
      one.may("repeats", segment.repeats, 1);
      UniqueNames unique;
      for (const Operator& op : segment.ops) one.json["ops"].push_back(operator_json(op, unique(op.name)));
      segments.push_back(std::move(one.json));
    }
    out.json["tensors"] = tensors();
    add_list(out, "segments", std::move(segments));
    return std::move(out.json);
  }

 private:
  Json tensors() const {
    const std::vector<bool> carried = carried_tensors(graph_);
    Json list = Json::array();
    for (const Tensor& tensor : graph_.tensors) {
      Written out;
      out.need("name", names_[list.size()]);
      out.may("role", tensor.role, Role::activations);
      out.need("elements", tensor.elements());
      out.may("dtype", tensor.dtype, dtype_);
      out.may("bytes", tensor.bytes, element_size(tensor.dtype) * tensor.elements());
      out.may("wraps", wraps_[list.size()], false);
      out.may("carried", static_cast<bool>(carried[list.size()]), false);
      for (const Home& home : tensor.homes) out.json["place"][home.level] = Written::of(home.share);
      list.push_back(std::move(out.json));
    }
    return list;
  }

  Json uses_json(const Uses& uses, bool exact) const {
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

  Json operator_json(const Operator& op, const std::string& name) {
    const auto format = [&](std::size_t index) {
      return index < op.reads.size() ? graph_.tensors[op.reads[index].tensor].dtype : dtype_;
    };
    OperatorWriter keys{{}, {format(0), format(1)}, dtype_, graph_.tensors, names_, wraps_};
    op.type().write(keys, op);
    for (const auto* uses : {&op.reads, &op.writes}) {
      for (const Use& use : *uses) keys.reaches(use.tensor, use.offset + use.bytes);
    }
    Written out;
    out.need("name", name);
    out.need("op", std::string(op.type().name));
    out.json["reads"] = uses_json(op.reads, keys.exact);
    out.json["writes"] = uses_json(op.writes, false);
    out.may("component", op.component, op.type().component);
    out.may("stream", op.stream, 0);
    out.json.update(keys.json);
    return std::move(out.json);
  }

  const OpGraph& graph_;
  DType dtype_;
  std::vector<std::string> names_;
  std::vector<bool> wraps_;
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
  const DType dtype = activation_type(first.micro_batches.front().graphs.front().tensors.front().dtype);
  files::Written out;
  out.json["format_version"] = kFormatVersion;
  out.need("name", file.name);
  files::add_defaults(out, file);
  out.need("dtype", dtype);
  Layout layout = first.layout;
  files::layout_keys(out, layout);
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
