#include "workloads/passes/fusion.hpp"
#include "workloads/graph/dataflow.hpp"
#include "workloads/ops/interface/op_type.hpp"

#include <algorithm>
#include <boost/range/iterator_range.hpp>
#include <optional>

namespace tilesim {
namespace {

// Each byte counts once, so uses that meet become one.
void include(Uses& uses, const Use& use) {
  const auto met = std::ranges::find_if(uses, [&](const Use& other) {
    return other.tensor == use.tensor && other.offset <= end_of(use) && use.offset <= end_of(other);
  });
  if (met == uses.end()) return uses.push_back(use);
  const Bytes start = std::min(met->offset, use.offset);
  *met = {use.tensor, std::max(end_of(*met), end_of(use)) - start, start};
}

void exclude(Uses& uses, const Use& gone) {
  if (std::ranges::none_of(uses, [&](const Use& use) { return overlap(use, gone); })) return;
  Uses left;
  for (const Use& use : uses) {
    if (!overlap(use, gone)) {
      left.push_back(use);
      continue;
    }
    if (use.offset < gone.offset) left.push_back({use.tensor, gone.offset - use.offset, use.offset});
    if (end_of(gone) < end_of(use)) left.push_back({use.tensor, end_of(use) - end_of(gone), end_of(gone)});
  }
  uses = std::move(left);
}

// What `producer` hands to `consumer` and to nobody else, and so need not store once they are one kernel.
// Nothing if it hands over nothing at all.
std::optional<Uses> private_reads(const Dataflow& dataflow, std::size_t producer, std::size_t consumer) {
  const auto edges = boost::make_iterator_range(out_edges(producer, dataflow));
  Uses handed;
  for (const auto edge : edges) {
    if (target(edge, dataflow) == consumer) handed.push_back(dataflow[edge]);
  }
  if (handed.empty()) return std::nullopt;
  for (const auto edge : edges) {
    if (target(edge, dataflow) != consumer) exclude(handed, dataflow[edge]);
  }
  return handed;
}

// One of two neighbours, with the other's work in its kernel.
struct Host {
  Side guest;
  Attributes attributes;
};

std::optional<Host> host_of(const Operator& first, const Operator& second, const Fusion& fusion) {
  for (const Side side : {Side::before, Side::after}) {
    const Operator& host = side == Side::before ? second : first;
    const std::optional<RowKind> work = (side == Side::before ? first : second).type().elementwise_work();
    // A cast is merged only where all its readers take the narrow format.
    if (!work || work == RowKind::quantize) continue;
    if (auto attributes = host.type().fuse(host, *work, side, fusion))
      return Host{side, *std::move(attributes)};
  }
  return std::nullopt;
}

Operator merged(const Operator& first, const Operator& second, Host host, const Uses& unstored) {
  Operator op = host.guest == Side::before ? second : first;
  op.attributes = std::move(host.attributes);
  Uses fetched = second.reads;
  for (const Use& write : first.writes) exclude(fetched, write);
  op.reads = first.reads;
  for (const Use& read : fetched) include(op.reads, read);

  Uses stored = first.writes;
  for (const Use& use : unstored) exclude(stored, use);
  op.writes = second.writes;
  for (const Use& write : stored) include(op.writes, write);
  return op;
}

// Returns the segment's last operator if that went into its first, so that each repeat leaves it to the next.
std::optional<Operator> fuse_segment(const OpGraph& graph, std::vector<Operator>& ops, const Fusion& fusion) {
  std::optional<Dataflow> dataflow;
  std::vector<bool> taken(ops.size());
  std::optional<Operator> put_off;
  for (std::size_t first = 0; first < ops.size(); ++first) {
    const std::size_t second = (first + 1) % ops.size();
    if (taken[first] || taken[second]) continue;
    std::optional<Host> host = host_of(ops[first], ops[second], fusion);
    if (!host || (second == 0 && host->guest == Side::after)) continue;
    if (!dataflow) dataflow = dataflow_of(graph, ops);
    const auto unstored = private_reads(*dataflow, first, second);
    if (!unstored) continue;
    if (second == 0) put_off = ops[first];
    ops[second] = merged(ops[first], ops[second], *std::move(host), *unstored);
    taken[first] = true;
  }
  std::erase_if(ops, [&](const Operator& op) -> bool { return taken[&op - ops.data()]; });
  return put_off;
}

// A row operator whose first output goes only to the next GEMMs can write it in their format.
void narrow_outputs(OpGraph& graph, std::vector<Operator>& ops, const Fusion& fusion) {
  for (Operator& producer : ops) {
    const auto narrowing = producer.type().fuse(producer, RowKind::quantize, Side::after, fusion);
    if (!narrowing) continue;
    Use& output = producer.writes.front();
    const auto reads_it = [&](const Operator& op) {
      return std::ranges::count(op.reads, output.tensor, &Use::tensor) > 0;
    };
    const auto first = std::ranges::find_if(ops, reads_it);
    const std::optional<DType> narrow =
        first == ops.end() ? std::nullopt : first->type().input_format(*first);
    const auto takes_other = [&](const Operator& op) {
      return reads_it(op) && op.type().input_format(op) != narrow;
    };
    if (!(narrow == DType::fp8 || (narrow == DType::nvfp4 && fusion.quantize_fp4)) ||
        std::ranges::any_of(ops, takes_other))
      continue;
    Tensor& tensor = graph.tensors[output.tensor];
    tensor = {tensor.name, tensor.role, tensor.shape, narrow.value()};
    output.bytes = tensor.bytes;
    for (Operator& consumer : ops) {
      if (reads_it(consumer)) consumer.reads.front() = output;
    }
    producer.attributes = *narrowing;
  }
}

}  // namespace

void fuse(OpGraph& graph, const Fusion& fusion) {
  std::optional<Operator> owed;
  for (Segment& segment : graph.segments) {
    std::optional<Operator> put_off = fuse_segment(graph, segment.ops, fusion);
    // The add that the last layer put off falls to whatever follows the layers.
    if (owed && !put_off) {
      if (auto host = segment.ops.empty() ? std::nullopt : host_of(*owed, segment.ops.front(), fusion)) {
        segment.ops.front() = merged(*owed, segment.ops.front(), *std::move(host), {});
      } else {
        segment.ops.insert(segment.ops.begin(), *owed);
      }
    }
    owed = std::move(put_off);
    if (fusion.quantize) narrow_outputs(graph, segment.ops, fusion);
  }
}

}  // namespace tilesim
