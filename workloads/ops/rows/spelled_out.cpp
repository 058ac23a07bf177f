#include "workloads/ops/rows/spelled_out.hpp"

#include "workloads/ops/rows/chain.hpp"

namespace tilesim {

Expansion spell_out(const Operator& op) {
  const auto& shape = op.attributes.as<RowOp>();
  const double elements = product(shape.rows, shape.cols);
  const Use input = op.reads.front();
  Chain chain(op);
  const auto term = [&](Uses reads, DType type, double share = 1) {
    return chain.map("term", RowKind::add, elements * share, type, std::move(reads));
  };
  const DType type = shape.dtype;
  if (shape.kind == RowKind::gelu) {  // x / 2 * (1 + tanh(a * (x + b * x^3)))
    const Use half = term({input}, type);
    const Use inner = term({input, term({term({input}, type)}, type)}, type);
    term({half, term({term({term({inner}, type)}, type)}, type)}, type);
  } else if (shape.kind == RowKind::rmsnorm) {  // in FP32: x * rsqrt(mean(x^2) + epsilon), then the weight
    const double per_row = 1 / as_double(shape.cols);
    const Use wide = bits_of(type) < 32 ? term({input}, DType::fp32) : input;
    const Use mean = chain.temporary(element_size(DType::fp32) * as_double(shape.rows));
    chain.add("term", RowOp{RowKind::add, shape.rows, shape.cols, DType::fp32}, {term({wide}, DType::fp32)},
              {mean});
    const Use scaled =
        term({wide, term({term({mean}, DType::fp32, per_row)}, DType::fp32, per_row)}, DType::fp32);
    term({bits_of(type) < 32 ? term({scaled}, type) : scaled}, type);
  } else if (shape.kind == RowKind::rope) {  // x * cos + rotate_half(x) * sin, for queries and for keys
    for (int operand = 0; operand < 2; ++operand) {
      const Use own{input.tensor, input.bytes / 2};
      const Use upper{input.tensor, input.bytes / 4};
      const Use rotated = term({term({upper}, type, 0.25), upper}, type, 0.5);
      term({term({own}, type, 0.5), term({rotated}, type, 0.5)}, type, 0.5);
    }
  } else {  // the activation, then the product
    const Use half{input.tensor, input.bytes / 2};
    term({term({half}, type), half}, type);
  }
  return chain.finish();
}

}  // namespace tilesim
