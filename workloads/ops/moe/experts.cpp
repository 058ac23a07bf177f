#include "workloads/ops/moe/experts.hpp"

#include "workloads/ops/moe/routing.hpp"
#include "workloads/ops/rows/chain.hpp"

namespace tilesim {
namespace {

constexpr Bytes kIndex{4};

// Each token's best experts, then the token-expert pairs in order of expert.
void add_routing(Chain& chain, const Operator& op, const ExpertRouting& style) {
  const auto& shape = op.attributes.as<Moe>();
  const Use scores =
      op.reads.size() > 3 ? op.reads[3] : Use{kUnseen, kIndex * product(shape.tokens, shape.experts)};
  const Use choices = chain.temporary(2 * kIndex * product(shape.tokens, shape.top_k));
  chain.add("top_k", RowOp{RowKind::top_k, shape.tokens, shape.experts, DType::fp32}, {scores}, {choices});
  const Count kernels =
      shape.tokens <= style.one_block_tokens ? std::min<Count>(1, style.sort_kernels) : style.sort_kernels;
  for (Count kernel = 0; kernel < kernels; ++kernel) {
    chain.add("sort", RowOp{RowKind::copy, shape.tokens, shape.top_k, DType::fp32}, {choices}, {choices});
  }
}

// In the manner of TensorRT-LLM's generated kernels. Few tokens are sorted by the kernel that routes them.
Expansion fused_experts(const Operator& op) {
  constexpr Count kOneClusterTokens = 1024;
  const auto& shape = op.attributes.as<Moe>();
  const bool mixed = shape.weight_dtype == DType::mxfp4 && bits_of(shape.dtype) > 4;
  const DType dtype = mixed ? DType::fp8 : shape.dtype;
  const DType between = activation_type(shape.dtype);
  const double pairs = product(shape.tokens, shape.top_k) / as_double(shape.ep);
  Gemm gemm{shape.experts / shape.ep,
            to_count(pairs),
            shape.up_matrices() * shape.intermediate,
            shape.hidden,
            dtype,
            shape.weight_dtype,
            {shape.gated ? RowKind::silu_mul : RowKind::relu},
            expert_loads(shape),
            true,
            mixed};
  Chain chain(op);
  add_routing(chain, op, {.sort_kernels = shape.tokens <= kOneClusterTokens ? 0 : 2});
  const Use activated = chain.temporary(element_size(dtype) * pairs * as_double(shape.intermediate));
  chain.add("gate_up", gemm, {chain.quantized(op.reads[0], shape.tokens, shape.hidden, dtype), op.reads[1]},
            {activated});
  std::tie(gemm.n, gemm.k) = std::tie(shape.hidden, shape.intermediate);
  gemm.fused.clear();
  const Use outputs = chain.temporary(element_size(between) * pairs * as_double(shape.hidden));
  chain.add("down", gemm, {activated, op.reads[2]}, {outputs});
  chain.add("combine", RowOp{RowKind::add, gemm.m, shape.hidden, between}, {outputs}, op.writes);
  return chain.take();
}

}  // namespace

Expansion expand_experts(const Operator& op, const ExpertRouting& style, Caller caller) {
  const auto& shape = op.attributes.as<Moe>();
  const bool of_engine =
      caller == Caller::model &&
      (style.engine == EngineExperts::all ||
       (style.engine == EngineExperts::unpacked && bits_of(shape.weight_dtype) < bits_of(shape.dtype)));
  if (of_engine && style.engine_fuses) return fused_experts(op);
  const std::vector<ExpertLoad> loads = expert_loads(shape);
  const double pairs = product(shape.tokens, shape.top_k) / as_double(shape.ep);
  const Count rows = to_count(pairs);
  const DType between = activation_type(shape.dtype);
  Chain chain(op);
  const auto temporary = [&](Count cols, DType type) {
    return chain.temporary(element_size(type) * pairs * as_double(cols));
  };
  const auto grouped = [&](const char* name, const Use& input, const Use& weights, Count n, Count k,
                           const Use& output, std::vector<RowKind> fused = {}) {
    chain.add(name,
              Gemm{shape.experts / shape.ep, rows, n, k, shape.dtype, shape.weight_dtype, std::move(fused),
                   loads, of_engine},
              {input, weights}, {output});
  };
  // Scales for each block of a row need a kernel of their own; one scale for a tensor rides on another
  // kernel.
  const bool block_scales = shape.weight_dtype == DType::fp8_block && bits_of(shape.dtype) < 16;
  const DType carried = block_scales ? between : shape.dtype;

  // FP4 has a scale for every 16 values, which doubles the work.
  const std::vector<RowKind> narrowing(carried == between ? 0 : 8 / bits_of(carried), RowKind::quantize);

  add_routing(chain, op, style);
  Use input = op.reads[0];
  if (style.permutes) {
    const Use ordered = temporary(shape.hidden, carried);
    Operator& stage = chain.add("permute", RowOp{RowKind::permute, rows, shape.hidden, between, narrowing},
                                {input}, {ordered});
    stage.reads[0].bytes = std::min(input.bytes, element_size(between) * pairs * as_double(shape.hidden));
    input = chain.quantized(ordered, rows, shape.hidden, shape.dtype);
  } else {
    input = chain.quantized(input, shape.tokens, shape.hidden, shape.dtype);
  }

  const Use activated = temporary(shape.intermediate, carried);
  const Count raised = shape.up_matrices() * shape.intermediate;
  const RowKind activation = shape.gated ? RowKind::silu_mul : RowKind::relu;
  if (style.fused_activation && carried == between) {
    grouped("gate_up", input, op.reads[1], raised, shape.hidden, activated, {activation});
  } else {
    const Use wide = temporary(raised, between);
    grouped("gate_up", input, op.reads[1], raised, shape.hidden, wide);
    chain.add("activation", RowOp{activation, rows, shape.intermediate, between, narrowing}, {wide},
              {activated});
  }
  const Use outputs = temporary(shape.hidden, between);
  grouped("down", chain.quantized(activated, rows, shape.intermediate, shape.dtype), op.reads[2],
          shape.hidden, shape.intermediate, outputs);
  chain.add("combine", RowOp{RowKind::combine, shape.tokens, shape.hidden, between}, {outputs}, op.writes);
  return chain.take();
}

}  // namespace tilesim
