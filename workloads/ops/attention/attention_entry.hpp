// Attention in a workload file, and the checks that its keys must pass there and elsewhere.
#pragma once

#include "workloads/ops/attention/attention.hpp"

namespace tilesim {

Attention read_attention(files::OperatorReader& in, bool latent);
void write_attention(files::OperatorWriter& out, Attention attention);

void check_shape(const Attention& shape);
void check_dtype(DType dtype);

}  // namespace tilesim
