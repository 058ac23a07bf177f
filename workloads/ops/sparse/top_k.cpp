// Radix selection. A block counts its row's scores by their leading bits, finds the bucket that holds the
// threshold, reads the row again to collect the winners, and refines that bucket in SMEM.
#include "workloads/ops/interface/loop_kernel.hpp"
#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/rows/rows.hpp"
#include "workloads/ops/sparse/sparse.hpp"

namespace tilesim {
namespace {

Kernel select_from(const Use& scores, double rows, const Use& chosen, const Target& target) {
  constexpr double kPasses = 2;
  constexpr Count kThreads = 1024, kLoadsInFlight = 4;
  const Core& core = target.device.hardware.core;
  const SparseLibrary& library = target.stack.sparse;
  const double cols = scores.bytes / kScore / rows;
  const double threads = as_double(std::min(kThreads, core.threads));
  const double steps = std::ceil(cols / (core.sequential ? target.stack.window / kScore : threads));
  LoopKernel select({.name = "top_k",
                     .family = Family::selection,
                     .dtype = DType::fp32,
                     .blocks = rows,
                     .steps = kPasses * steps,
                     .threads = kThreads,
                     .registers = 32,
                     .stage = core.sequential ? kScore * (cols / steps) : Bytes{},
                     .stages = kLoadsInFlight},
                    target);
  select.compute(Part::loop, library.scan_instructions * cols / steps);
  select.compute(Part::epilogue, library.refine_instructions * threads);
  select.read(scores, Part::loop, kPasses).rereads[0] = {scores.bytes,
                                                         scores.bytes * (select.running() / rows)};
  select.write(chosen, Part::epilogue);
  return select.finish({}, to_count(rows));
}

class TopK : public SizedOperator {
 public:
  TopK()
      : SizedOperator("top_k", Component::attention,
                      scored_keys({{"top_k", "scores that each query keeps", Axis::weights}, split_key()})) {
    provenance = Provenance::measured;
  }

  std::vector<Argument> arguments(const SizedOp& shape) const override {
    const Scored rows = Scored::of(shape);
    rows.check(shape.sizes[3]);
    return {{"scores", Access::read, {rows.queries(), rows.mean_keys()}, Role::activations, DType::fp32},
            {"places", Access::write, {rows.queries(), shape.sizes[3]}, Role::activations, DType::fp32}};
  }

  // With no keys to choose from, it is a router's choice among a few experts, which is a row kernel.
  void read(files::OperatorReader& in) const override {
    if (in.entry.has("kv_len")) return SizedOperator::read(in);
    type_of(RowOp{RowKind::top_k}).read(in);
  }

  Kernels kernels(const Operator& op, const Target& target) const override {
    constexpr double kShortestPiece = 8;  // times the keys that are kept
    const SizedOp& shape = sizes_of(op);
    const Scored rows = Scored::of(shape);
    const Use& chosen = op.writes[0];
    const double pieces =
        std::floor(std::min(as_double(target.device.hardware.cores) / rows.queries(),
                            rows.mean_keys() / (kShortestPiece * as_double(shape.sizes[3]))));
    // Each piece puts forward its best, for a second round that must cost less than it saves.
    if (pieces < 3 || (shape.sizes[4] == 1 && !target.stack.free_of_rules))
      return {select_from(op.reads[0], rows.queries(), chosen, target)};
    const Use best{kPartials, chosen.bytes * pieces};
    return {select_from(op.reads[0], rows.queries() * pieces, best, target),
            select_from(best, rows.queries(), chosen, target)};
  }
};

}  // namespace

SizedOp top_k_of(Scored rows, Count kept, bool split) {
  static const TopK type;
  return {&type, {rows.batch, rows.q_len, rows.kv_len, kept, split ? 2 : 1}, DType::fp32};
}

}  // namespace tilesim
