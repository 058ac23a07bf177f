// cuDNN picks its flash kernels by matching a pattern, so the order and types of these operations are those
// that its own front end emits. An equivalent graph may find no engine, or a slow one.
#include "gpu/cudnn_attention.hpp"

#include <cmath>
#include <limits>
#include <tuple>

#include "gpu/libraries.hpp"

namespace tilesim::probe {
namespace {

using Value = CudnnGraph::Value;

constexpr int kQueryAxis = 2, kKeyAxis = 3;

Value keep_where(CudnnGraph& graph, const Value& scores, cudnnPointwiseMode_t comparison, const Value& left,
                 const Value& right) {
  // Releases before 9.10 expect a finite fill.
  const float masked = cudnnGetVersion() < 91000 ? std::numeric_limits<float>::lowest()
                                                 : -std::numeric_limits<float>::infinity();
  const Value keep = graph.pointwise(comparison, {left, right}, CUDNN_DATA_BOOLEAN, CUDNN_DATA_BOOLEAN);
  return graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph.scalar(masked), keep});
}

Value mask_future(CudnnGraph& graph, const Value& scores, const AttentionArgs& args) {
  constexpr cudnnDataType_t kInt = CUDNN_DATA_INT32;
  Value query = graph.index_along(kQueryAxis, scores, kInt);
  const Value key = graph.index_along(kKeyAxis, scores, kInt);
  if (args.q_len != args.kv_len) {
    query = graph.pointwise(CUDNN_POINTWISE_ADD, {query, graph.scalar(args.kv_len)}, kInt, kInt);
    query = graph.pointwise(CUDNN_POINTWISE_SUB, {query, graph.scalar(args.q_len)}, kInt, kInt);
  }
  return keep_where(graph, scores, CUDNN_POINTWISE_CMP_GE, query, key);
}

Value mask_outside_window(CudnnGraph& graph, const Value& scores, const AttentionArgs& args) {
  const Value query = graph.index_along(kQueryAxis, scores, CUDNN_DATA_FLOAT);
  const Value key = graph.index_along(kKeyAxis, scores, CUDNN_DATA_FLOAT);
  const Value reach = graph.scalar(static_cast<float>(args.window - args.kv_len + args.q_len));
  return keep_where(graph, scores, CUDNN_POINTWISE_CMP_GT, graph.pointwise(CUDNN_POINTWISE_ADD, {key, reach}),
                    query);
}

Value softmax(CudnnGraph& graph, const Value& scores, cudnnDataType_t type) {
  const Value maximum = graph.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
  const Value powers =
      graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, maximum})});
  const Value sum = graph.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, powers);
  // Only training reads the log-sum-exp, but the pattern has it.
  graph.pointwise(CUDNN_POINTWISE_ADD, {maximum, graph.pointwise(CUDNN_POINTWISE_LOG, {sum})});
  return graph.pointwise(CUDNN_POINTWISE_DIV, {powers, sum}, type);
}

using Handle = Owned<cudnnHandle_t, cudnnDestroy>;

struct Attention {
  std::shared_ptr<Handle> handle;
  AttentionArgs args;
  std::shared_ptr<const Attention> lender;  // of its plan, if it has none of its own
  CudnnGraph graph;
};

bool differ_only_in_address(const AttentionArgs& a, const AttentionArgs& b) {
  const auto geometry = [](const AttentionArgs& args) {
    return std::tie(args.batch, args.q_len, args.kv_len, args.heads, args.kv_heads, args.head_dim,
                    args.causal, args.window, args.dtype, args.q.pitch, args.out.pitch);
  };
  return geometry(a) == geometry(b);
}

}  // namespace

void add_attention(CudnnGraph& graph, const AttentionArgs& args) {
  const cudnnDataType_t type = args.dtype == Dtype::kFp16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  const int64_t dim = args.head_dim, head_stride = args.kv_len * dim,
                batch_stride = args.kv_heads * head_stride;
  // A single query needs no mask: it sees all the keys, or the last `window` of them.
  const bool decode = args.q_len == 1, windowed = args.window > 0 && args.window < args.kv_len;
  const int64_t keys = decode && windowed ? args.window : args.kv_len, skipped = (args.kv_len - keys) * dim;

  const auto by_token = [&](const Matrix& matrix) {
    return graph.in_memory(matrix.data, type, {args.batch, args.heads, args.q_len, dim},
                           {args.q_len * matrix.pitch, dim, matrix.pitch, 1});
  };
  const Value q = by_token(args.q), out = by_token(args.out);
  const Value k_transposed =
      graph.in_memory(static_cast<uint16_t*>(args.k) + skipped, type, {args.batch, args.kv_heads, dim, keys},
                      {batch_stride, head_stride, 1, dim});
  const Value v =
      graph.in_memory(static_cast<uint16_t*>(args.v) + skipped, type, {args.batch, args.kv_heads, keys, dim},
                      {batch_stride, head_stride, dim, 1});

  Value scores = graph.intermediate({args.batch, args.heads, args.q_len, keys});
  graph.matmul(q, k_transposed, scores);
  scores =
      graph.pointwise(CUDNN_POINTWISE_MUL, {scores, graph.scalar(1 / std::sqrt(static_cast<float>(dim)))});
  if (args.causal && !decode) scores = mask_future(graph, scores, args);
  if (windowed && !decode) scores = mask_outside_window(graph, scores, args);
  graph.matmul(softmax(graph, scores, type), v, out);
}

// Compiling a plan can take a second, so all the sets of a row's operands share one.
std::function<Launch(const AttentionArgs&)> cudnn_attention() {
  return [handle = std::make_shared<Handle>(), compiled = std::make_shared<std::weak_ptr<const Attention>>()](
             const AttentionArgs& args) -> Launch {
    if (!*handle) {
      cudnnHandle_t created = nullptr;
      PROBE_CUDNN(cudnnCreate(&created));
      handle->reset(created);
    }
    const auto attention = std::make_shared<Attention>();
    attention->handle = handle;
    attention->args = args;
    add_attention(attention->graph, args);
    if (const auto last = compiled->lock(); last && differ_only_in_address(last->args, args)) {
      attention->lender = last;
      attention->graph.borrow_plan(last->graph);
    } else {
      attention->graph.compile(handle->get());
      *compiled = attention;
    }
    return [attention](Stream stream) { attention->graph.execute(attention->handle->get(), stream); };
  };
}

int cudnn_version() { return static_cast<int>(cudnnGetVersion()); }

}  // namespace tilesim::probe
