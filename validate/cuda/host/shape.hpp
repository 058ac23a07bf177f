// What one row of a shapes file asks for.
#pragma once

#include <optional>
#include <string>

#include "host/csv.hpp"
#include "kernels/kernels.hpp"

namespace tilesim::probe {

enum class Op {
  kGemm,
  kAttention,
  kLayer,
  kRmsnorm,
  kLayernorm,
  kSoftmax,
  kGelu,
  kSiluMul,
  kAdd,
  kRope,
  kRead,
  kCopy,
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,
};

constexpr bool is_collective(Op op) { return op >= Op::kAllReduce; }

// Zero leaves a figure to the probe.
struct Mapping {
  int tile_m = 0, tile_n = 0, tile_k = 0, stages = 0, split = 0;
};

struct Shape {
  Op op = Op::kGemm;
  Dtype dtype = Dtype::kBf16;
  Mapping mapping;
  int batch = 1, m = 0, n = 0, k = 0;  // gemm
  AttentionShape attention;            // attention and layer; rope uses its head_dim
  bool standard_attention = false;
  int hidden = 0, intermediate = 0;  // layer
  int rows = 0, cols = 0;
  int64_t bytes = 0;
  int devices = 1;
};

// Throws BadInput for a row that is malformed, and Skip for a sound one that the probe has no kernel for.
Shape parse_shape(const Cells& cells, Dtype default_dtype);
// Throws BadInput, naming the line, for the first malformed row.
void check_shapes(const Table& table);

// Whether the row's `cache` is warm, if it says.
std::optional<bool> parse_cache(const Cells& cells);
// The row as `tilesim kernel` would take it: "gemm m=1 n=2 k=3".
std::string describe_row(const Cells& cells);

}  // namespace tilesim::probe
