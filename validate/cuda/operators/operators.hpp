// Builds the steps of a shape from our kernels or a library's. Nothing here needs a GPU.
#pragma once

#include <map>

#include "host/shape.hpp"
#include "operators/step.hpp"

namespace tilesim::probe {

// Tensors by name, which every set of a row's operands shares: intermediate results stay where they are.
using Scratch = std::map<std::string, Tensor>;

// Who does the matrix work. Each function plans a kernel and returns its launch, which owns any workspace.
struct Backend {
  std::function<Launch(const GemmArgs&)> gemm;
  std::function<Launch(const AttentionArgs&)> attention;
  int row_multiple = kChunk;  // our GEMM needs padded rows; a library gets them as users have them
  std::shared_ptr<Scratch> scratch = std::make_shared<Scratch>();
};

Backend own_backend(const Shape& shape, int cores);

// One set of operands, and the steps that do the row's work on them. A `read` goes round them `passes` times.
std::vector<Step> make_steps(const Shape& shape, const Backend& backend, int cores, int64_t passes = 1);

// The rows of a, weights and c are `batch` equal parts.
Step gemm_step(const std::string& name, const Backend& backend, int batch, const Tensor& a,
               const Tensor& weights, const Tensor& c);

struct AttentionTensors {
  Tensor q, k, v, out;  // k and v are [batch x kv_heads x kv_len, head_dim]
};

Tensor random_kv_cache(Dtype dtype, const AttentionShape& shape);
Step attention_step(const Backend& backend, const AttentionShape& shape, const AttentionTensors& tensors);
Step kv_write_step(const AttentionShape& shape, const AttentionTensors& tensors, const Tensor& keys,
                   const Tensor& values);
Launch flash_attention(const AttentionArgs& args, const Mapping& pinned, int cores, Scratch& scratch);
Launch standard_attention(const AttentionArgs& args, Scratch& scratch);

// Any operator of `rows` and `cols` but rope. `y` is as in RowArgs; operators that have none ignore it.
Step row_step(const std::string& name, Op op, const Tensor& x, const Tensor& y, const Tensor& out);
// Row r is at position first_position + r % positions.
Step rope_step(const Tensor& heads, int head_dim, int first_position, int positions);

// RMSNorm, rotary attention and SwiGLU, with the simulator's names for the operators.
std::vector<Step> layer_steps(const Shape& shape, const Backend& backend);

}  // namespace tilesim::probe
