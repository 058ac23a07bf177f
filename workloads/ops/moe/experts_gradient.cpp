// The backward pass of routed experts. It keeps each of a token's copies at every stage of the forward one.
#include "workloads/ops/gemm/gemm_gradient.hpp"
#include "workloads/ops/moe/experts.hpp"
#include "workloads/ops/moe/routing.hpp"
#include "workloads/ops/rows/rows.hpp"

namespace tilesim {

void differentiate_experts(const Operator& op, Gradient& gradient) {
  const auto& shape = op.attributes.as<Moe>();
  const DType wide = activation_type(shape.dtype);
  const Count pairs = to_count(product(shape.tokens, shape.top_k) / as_double(shape.ep));
  const Count raised = shape.up_matrices() * shape.intermediate;
  const auto bytes = [&](Count width) { return element_size(wide) * product(pairs, width); };
  const auto layer = [&](const std::string& name, const Use& weights, const Use& arrived, const Use& input,
                         Count inputs, Count outputs) {
    const Use errors =
        cast_both_ways(gradient, name + "_cast", arrived, product(pairs, outputs), shape.dtype);
    const Use result = gradient.temporary(name, bytes(inputs));
    gradient.add(name + "_grad",
                 Gemm{shape.experts / shape.ep,
                      pairs,
                      inputs,
                      outputs,
                      shape.dtype,
                      shape.weight_dtype,
                      {},
                      expert_loads(shape)},
                 {errors, weights}, {result});
    // Each expert's product is as deep as its own tokens, for which the mean stands.
    const Count active = std::min(pairs, to_count(active_experts(shape)));
    const Count depth = std::llround(as_double(pairs) / as_double(active));
    const Use narrow =
        cast_both_ways(gradient, name + "_transpose", input, product(pairs, inputs), shape.dtype);
    const auto part = [&](const Use& use, Count width) {
      return Use{use.tensor, element_size(shape.dtype) * product(active, depth, width)};
    };
    gradient.add_for(weights, name + "_wgrad", Gemm{active, inputs, outputs, depth, shape.dtype, shape.dtype},
                     {part(narrow, inputs), part(errors, outputs)});
    return result;
  };

  const Use spread = gradient.temporary("spread", bytes(shape.hidden));
  Uses results{spread};
  if (op.reads.size() > 3) results.push_back(gradient.to(op.reads[3]));
  gradient.add("combine_grad", RowOp{RowKind::relu, pairs, shape.hidden, wide},
               {gradient.from(op.writes[0]), gradient.kept("outputs", bytes(shape.hidden))}, results);
  const Use activated =
      layer("down", op.reads[2], spread, gradient.kept("activated", bytes(shape.intermediate)),
            shape.intermediate, shape.hidden);
  const Use gated = gradient.temporary("gated", bytes(raised));
  gradient.add("activation_grad",
               RowOp{shape.gated ? RowKind::silu_mul : RowKind::relu, pairs, shape.intermediate, wide},
               {activated, gradient.kept("raised", bytes(raised))}, {gated});
  const Use copies = layer("gate_up", op.reads[1], gated, gradient.kept("inputs", bytes(shape.hidden)),
                           shape.hidden, raised);
  gradient.add("permute_grad", RowOp{RowKind::relu, pairs, shape.hidden, wide}, {copies},
               {gradient.to(op.reads[0])});
}

}  // namespace tilesim
