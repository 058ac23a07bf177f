#include "workloads/files/graph_reader.hpp"

#include <set>

#include "workloads/files/checks.hpp"
#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/registry/registry.hpp"

namespace tilesim::files {
namespace {

class GraphReader {
 public:
  GraphReader(const Node& tensors, DType dtype, WorkloadFile& file)
      : dtype_(dtype),
        file_(file),
        tensors_(tensors, dtype, file.needs, file.split_units),
        graph_{tensors_.tensors()} {}

  OpGraph read(Entry& entry) {
    if (const auto segments = entry.find("segments")) {
      for (const Node& node : segments->items(1, limits::kFileOperators)) {
        Entry segment(node);
        read_segment(segment);
        segment.finish();
      }
    } else {
      read_segment(entry);
    }
    entry.may("sampled", graph_.sampled, 0, {0, kLong.high});
    entry.may("copies", graph_.copies, 1, {1, 2});
    check_order(graph_, tensors_.carried(), places_);
    return std::move(graph_);
  }

 private:
  void read_segment(Entry& entry) {
    Segment& segment = graph_.segments.emplace_back();
    // A benchmark's one long launch may stand for many short ones.
    entry.may("repeats", segment.repeats, 1, {file_.caller == Caller::benchmark ? 1e-12 : 1, 1 << 20});
    if (segment.repeats > 1) entry.at("repeats").count(kLong);
    std::set<std::string> names;
    for (const Node& node : entry.at("ops").items(1, limits::kFileOperators)) {
      Entry op(node);
      segment.ops.push_back(read_operator(op));
      places_.push_back(op.place());
      if (op.has("name") && !names.insert(op.at("name").text()).second)
        op.refuse(fmt::format("there is already an operator '{}'", op.at("name").text()));
    }
  }

  Operator read_operator(Entry& entry) {
    const Node kind = entry.at("op");
    const std::string word = lower(trim(kind.text()));
    const OpType& type = *at_place(kind.place(), [&] { return &operator_type(word); });
    const auto name = entry.find("name");
    Operator op{name ? reported(name_in(*name)) : word};
    op.reads = tensors_.read_uses(entry, "reads");
    op.writes = tensors_.read_uses(entry, "writes");
    entry.may("component", op.component, type.component);
    entry.may("stream", op.stream, 0, {0, limits::kStreams - 1});
    if (file_.is_module) entry.may("output", op.output, Output::whole);
    if (const auto runs = entry.find("recorded")) read_runs(Entry(*runs), op, type);
    OperatorReader in{entry, op, tensors_, dtype_, file_.caller, file_.needs};
    type.read(in);
    entry.finish();
    return op;
  }

  void read_runs(Entry entry, const Operator& op, const OpType& type) {
    RecordedRuns runs{
        .op = op.name, .stream = op.stream, .simulated = type.provenance != Provenance::recorded};
    entry.may("kernel", runs.kernel, "");
    entry.may("kernels", runs.kernels, 1, {0, kExtent.high});
    entry.may("linked", runs.linked, true);
    const auto repeats = static_cast<std::size_t>(graph_.segments.back().repeats);
    for (const auto& [key, times] :
         {std::pair{"time_us", &runs.times}, {"start_us", &runs.starts}, {"wait_us", &runs.waits}}) {
      if (times != &runs.waits || entry.has(key)) {
        for (const Node& node : entry.at(key).items(repeats, repeats))
          times->push_back(microseconds(node.number(kAmount)));
      }
      times->resize(repeats);
    }
    entry.finish();
    file_.recorded.push_back(std::move(runs));
  }

  DType dtype_;
  WorkloadFile& file_;
  TensorTable tensors_;
  OpGraph graph_;
  std::vector<std::string> places_;
};

}  // namespace

OpGraph read_graph(Entry& entry, DType dtype, WorkloadFile& file) {
  return GraphReader(entry.at("tensors"), dtype, file).read(entry);
}

}  // namespace tilesim::files
