#include "workloads/ops/gemm/gemm_gradient.hpp"

#include "hw_models/kernel/kernel.hpp"
#include "workloads/ops/rows/rows.hpp"

namespace tilesim {

Use cast_both_ways(Gradient& gradient, std::string_view part, const Use& wide, double elements, DType dtype) {
  if (bits_of(dtype) >= 16) return wide;
  Use both = gradient.temporary(part, 2 * element_size(dtype) * elements);
  gradient.add(part, RowOp{RowKind::relu, 1, to_count(elements), activation_type(dtype), {RowKind::quantize}},
               {wide}, {both});
  both.bytes *= 0.5;
  return both;
}

void differentiate_gemm(const Operator& op, Gradient& gradient) {
  const auto& shape = op.attributes.as<Gemm>();
  const Use& input = op.reads[0];
  const Use& second = op.reads[1];
  const bool weighted = gradient.tensor_of(second).role == Role::weights;
  const DType wide = activation_type(shape.dtype);
  const Use arrived = gradient.from(op.writes[0]);
  // An input that was gathered is gathered again, under the first of the two products.
  Use kept = gradient.input(input);
  const Use errors =
      cast_both_ways(gradient, "cast", arrived, product(shape.batch, shape.m, shape.n), shape.dtype);
  if (gradient.flows_to(input)) {
    gradient.add("grad",
                 Gemm{.batch = shape.batch,
                      .m = shape.m,
                      .n = shape.k,
                      .k = shape.n,
                      .dtype = shape.dtype,
                      .weight_dtype = shape.weight_dtype},
                 {errors, weighted ? second : gradient.input(second)}, {gradient.to(input)});
  }
  // This one's depth is the tokens, so it has few tiles, and long ones.
  const Gemm for_second{shape.batch, shape.k, shape.n, shape.m, shape.dtype, shape.dtype};
  kept = cast_both_ways(gradient, "transpose", kept, product(shape.batch, shape.m, shape.k), shape.dtype);
  if (weighted) {
    gradient.add_for(second, "wgrad", for_second, {kept, errors});
  } else if (gradient.flows_to(second)) {
    gradient.add("wgrad", for_second, {kept, errors}, {gradient.to(second)});
  }
  for (const Use& addend : std::span(op.reads.data(), op.reads.size()).subspan(2)) {
    if (gradient.tensor_of(addend).role != Role::weights) continue;
    gradient.add_for(addend, "bias_grad", RowOp{RowKind::relu, shape.batch * shape.m, shape.n, wide},
                     {arrived});
  }
}

}  // namespace tilesim
