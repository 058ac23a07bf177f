#include "workloads/kernels/expansion.hpp"

#include "workloads/kernels/attention_stages.hpp"
#include "workloads/kernels/chain.hpp"
#include "workloads/kernels/declaration.hpp"
#include "workloads/kernels/experts.hpp"
#include "workloads/kernels/spelled_out.hpp"

namespace tilesim {
namespace {

Expansion as_it_is(const Operator& op, Bytes workspace = {}) {
  Expansion expansion{{}, workspace};
  expansion.stages.push_back({op});
  return expansion;
}

}  // namespace

Expansion expand(const Operator& op, const Stack& stack, Caller caller) {
  if (std::holds_alternative<Attention>(op.shape)) return expand_attention(op, stack, caller);
  if (std::holds_alternative<Moe>(op.shape)) return expand_experts(op, stack.routing);
  if (const auto* gemm = std::get_if<Gemm>(&op.shape); gemm != nullptr && bits_of(gemm->dtype) < 16) {
    Chain chain(op);
    std::vector<Use> reads = op.reads;
    reads.front() = chain.quantized(reads.front(), gemm->batch * gemm->m, gemm->k, gemm->dtype);
    chain.add("gemm", *gemm, reads, op.writes);
    return chain.take();
  }
  if (const auto* declared = std::get_if<UserKernel>(&op.shape))
    return as_it_is(op, declared->declaration->workspace);
  const auto* row_op = std::get_if<RowOp>(&op.shape);
  if (row_op != nullptr && stack.spells_out && row_op->fused.empty() &&
      ((row_op->spelled_out && caller == Caller::model) || row_op->kind == RowKind::silu_mul)) {
    return spell_out(op);
  }
  return as_it_is(op);
}

}  // namespace tilesim
