#include "workloads/ops/attention/backward.hpp"

#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/attention/pattern.hpp"
#include "workloads/ops/gemm/gemm.hpp"
#include "workloads/ops/interface/loop_kernel.hpp"
#include "workloads/ops/rows/chain.hpp"

namespace tilesim {
namespace {

enum BackwardRead : std::size_t { kQueries, kKeysValues, kAttended, kErrors, kScores };

double query_rows_of(const Attention& shape) {
  double rows = 0;
  for (const Sequences& equal : shape.sequences) rows += product(equal.count, equal.q_len, shape.heads);
  return rows;
}

double scores_of(const Attention& shape, const Sequences& equal) {
  return product(equal.count, shape.heads, equal.q_len, visible_keys(shape, equal));
}

// The probabilities; with dropout, also its mask and what it left of them.
Bytes kept_scores(const Attention& shape, const Stack& stack) {
  double scores = 0;
  for (const Sequences& equal : shape.sequences) scores += scores_of(shape, equal);
  const Bytes element = element_size(activation_type(shape.dtype));
  return (stack.training.dropout ? 2 * element + Bytes{1} : element) * scores;
}

void add_copies(Chain& chain, const Operator& op) {
  const DType type = activation_type(op.attributes.as<Attention>().dtype);
  for (const Use& whole : op.writes)
    chain.map("copy", RowKind::copy, whole.bytes / element_size(type), type, {whole});
}

// Four batched products, with the scores' gradient in memory between them.
void add_standard_backward(Chain& chain, const Operator& op, const Sequences& equal, const Stack& stack) {
  const auto& shape = op.attributes.as<Attention>();
  const DType type = activation_type(shape.dtype);
  const Count pairs = equal.count * shape.kv_heads;
  const Count rows = equal.q_len * (shape.heads / shape.kv_heads);
  const Count keys = visible_keys(shape, equal);
  const double scores = scores_of(shape, equal);
  const auto part = [&](TensorId tensor, Count height, Count width) {
    return Use{tensor, element_size(type) * product(pairs, height, width)};
  };
  const Use probabilities = part(op.reads.size() > kScores ? op.reads[kScores].tensor : kUnseen, rows, keys);
  const Use errors = part(op.reads[kErrors].tensor, rows, shape.v_dim);
  chain.add("values", Gemm{pairs, keys, shape.v_dim, rows, type, type}, {probabilities, errors},
            {part(op.writes[1].tensor, keys, shape.v_dim)});
  Use matrix = chain.temporary(probabilities.bytes);
  chain.add("scores", Gemm{pairs, rows, keys, shape.v_dim, type, type},
            {errors, part(kUnseen, keys, shape.v_dim)}, {matrix});
  if (stack.training.dropout)
    matrix = chain.map("dropout", RowKind::relu, scores, type, {matrix, {kUnseen, Bytes{scores}}});
  const Use sharpened = chain.temporary(matrix.bytes);
  chain.add("softmax", RowOp{RowKind::softmax, pairs * rows, keys, type}, {matrix, probabilities},
            {sharpened});
  matrix = stack.standard.scale ? chain.map("scale", RowKind::copy, scores, type, {sharpened}) : sharpened;
  chain.add("queries", Gemm{pairs, rows, shape.head_dim, keys, type, type},
            {matrix, part(op.reads[kKeysValues].tensor, keys, shape.head_dim)},
            {part(op.writes[0].tensor, rows, shape.head_dim)});
  chain.add("keys", Gemm{pairs, keys, shape.head_dim, rows, type, type},
            {matrix, part(op.reads[kQueries].tensor, rows, shape.head_dim)},
            {part(op.writes[1].tensor, keys, shape.head_dim)});
  if (stack.standard.copies) add_copies(chain, op);
}

// The sums of each row of the output times its gradient come first, and clear an FP32 gradient of the
// queries, to which every tile of keys then adds. Each query head has its own gradients of its keys and
// values, which are summed last.
void add_flash_backward(Chain& chain, const Operator& op) {
  const auto& shape = op.attributes.as<Attention>();
  const DType type = activation_type(shape.dtype);
  const Count rows = to_count(query_rows_of(shape));
  const Count group = shape.heads / shape.kv_heads;
  const Use sums = chain.temporary(kAccumulator * product(rows, shape.head_dim));
  const Use by_head = group > 1 ? chain.temporary(op.writes[1].bytes * as_double(group)) : op.writes[1];
  chain.add("row_sums", RowOp{RowKind::relu, rows, shape.v_dim, type},
            {op.reads[kAttended], op.reads[kErrors]}, {sums});
  chain.add("attention", op.attributes, op.reads, {sums, by_head});
  chain.add("narrow", RowOp{RowKind::relu, rows, shape.head_dim, type}, {sums}, {op.writes[0]});
  if (group > 1)
    chain.add("group_sums", RowOp{RowKind::relu, 1, to_count(by_head.bytes / element_size(type)), type},
              {by_head}, {op.writes[1]});
}

// Of a tile of keys, on average. A mask cuts through about one tile more than its pairs would fill.
double query_tiles_met(const Attention& shape, const Sequences& equal, Count tile_m, Count tile_n) {
  const Count keys = visible_keys(shape, equal);
  const double all = as_double(ceil_div(equal.q_len, tile_m));
  const double filled = visible_pairs(shape, equal) / product(keys, tile_m);
  const double edges = (shape.window > 0 ? 1 : 0.5) * std::max(1.0, as_double(tile_n) / as_double(tile_m));
  return std::clamp(filled + edges, 1.0, all);
}

}  // namespace

void differentiate_attention(const Operator& op, Gradient& gradient) {
  Attention shape = op.attributes.as<Attention>();
  if (has_form(shape, AttentionPattern::Form::top_k))
    throw InputError(
        "attention that selects its keys has no gradient; --set model.indexer.top_k=0, or another --pattern, "
        "would work");
  shape.backward = true;
  const Use errors = gradient.from(op.writes[0]);
  const Use queries = gradient.input(op.reads[kQueries]);
  const Use keys_values = gradient.input(op.reads[kKeysValues]);
  Uses reads{queries, keys_values, errors, errors};
  if (shape.algorithm == AttentionAlgorithm::flash) {
    // Only the merged output and its sums are kept.
    if (!shape.partial) {
      reads[kAttended] = gradient.output(op.writes[0]);
      gradient.kept("row_sums", kAccumulator * query_rows_of(shape));
    }
  } else if (gradient.drops_scores()) {
    reads.push_back(gradient.temporary("scores", kept_scores(shape, gradient.stack())));
    gradient
        .add("again", op.attributes, {queries, keys_values},
             {gradient.temporary("again", op.writes[0].bytes)})
        .recomputed = true;
  } else {
    reads.push_back(gradient.kept("scores", kept_scores(shape, gradient.stack())));
  }
  gradient.add("grad", std::move(shape), std::move(reads),
               {gradient.to(op.reads[kQueries]), gradient.to(op.reads[kKeysValues])});
}

Expansion expand_backward(const Operator& op, const Stack& stack) {
  const auto& shape = op.attributes.as<Attention>();
  Chain chain(op);
  if (shape.algorithm == AttentionAlgorithm::flash) {
    add_flash_backward(chain, op);
    if (stack.training.backward.concatenates) add_copies(chain, op);
  } else {
    for (const Sequences& equal : shape.sequences) add_standard_backward(chain, op, equal, stack);
  }
  return chain.take();
}

// A block holds a tile of keys and values with the sums of their gradients, and streams its head's queries
// past.
Kernel declare_backward(const Operator& op, const Target& target) {
  constexpr double kScoreWork = 8;  // scale, subtract and exponentiate; subtract, multiply and narrow twice
  const auto& shape = op.attributes.as<Attention>();
  const BackwardLibrary& library = target.stack.training.backward;
  Device device = target.device;
  if (library.warp_level) device.hardware = at_warp_level(device.hardware);
  const Hardware& hardware = device.hardware;
  const Bytes element = element_size(shape.dtype);
  const Count width = shape.head_dim + shape.v_dim;
  const std::size_t size = shape.head_dim > 64 ? 1 : 0;
  const Count tile_n =
      fitting_in(smem_budget(hardware, 1) * 0.45, element * as_double(width), library.tile_n[size]);
  const Count tile_m = fitting_in(smem_budget(hardware, 1) * 0.5, element * as_double(width + 2 * tile_n),
                                  library.tile_m[size]);

  double blocks = 0;
  double visits = 0;
  for (const Sequences& equal : shape.sequences) {
    const double own = product(equal.count, shape.heads, ceil_div(visible_keys(shape, equal), tile_n));
    blocks += own;
    visits += own * query_tiles_met(shape, equal, tile_m, tile_n);
  }
  const Target own{device, target.stack, target.residency, target.pins, target.tuned, nullptr};
  LoopKernel kernel({.name = "flash_backward",
                     .family = Family::prefill,
                     .dtype = shape.dtype,
                     .blocks = blocks,
                     .steps = visits / blocks,
                     .threads = 2 * hardware.core.partitions * hardware.core.warp,
                     .registers = hardware.core.thread_registers,
                     .held = element * product(tile_n, width + 2 * tile_m),
                     .stage = element * product(tile_m, width),
                     .stages = 2,
                     .specialised = library.specialised,
                     .step_sync = library.step_sync},
                    own);
  kernel.multiply(tile_m, tile_n, shape.head_dim).multiply(tile_m, tile_n, shape.v_dim);
  kernel.multiply(tile_n, shape.v_dim, tile_m)
      .multiply(tile_n, shape.head_dim, tile_m)
      .multiply(tile_m, shape.head_dim, tile_n);
  kernel.compute(Part::loop, kScoreWork * product(tile_m, tile_n), product(tile_m, tile_n));
  kernel.compute(Part::epilogue, product(tile_n, width));

  // A head's blocks run together, so what one of them has fetched the others find in the cache.
  const double readers = std::max(1.0, visits * as_double(tile_m) / query_rows_of(shape));
  kernel.read(op.reads[kKeysValues], Part::prologue, as_double(shape.heads / shape.kv_heads));
  kernel.read(op.reads[kQueries], Part::loop, readers);
  kernel.read(op.reads[kErrors], Part::loop, readers);
  kernel.read(op.writes[0], Part::loop, readers).write = true;
  kernel.write(op.writes[1], Part::epilogue);
  return kernel.finish(useful_flops(op));
}

void build_backward(SingleOperator& alone, Attention shape) {
  shape.backward = true;
  const Count batch = shape.sequences.front().count;
  const Count q_len = shape.sequences.front().q_len;
  const DType type = activation_type(shape.dtype);
  const auto rows = [&](const char* name, Count width) {
    return alone.activations(name, {batch, q_len, shape.heads * width}, type);
  };
  const auto keys = [&](const char* name) {
    return alone.activations(
        name, {batch, visible_keys(shape, shape.sequences.front()), shape.kv_heads * kv_width(shape)}, type);
  };
  Uses reads{rows("queries", shape.head_dim), keys("keys_values"), rows("output", shape.v_dim),
             rows("output.grad", shape.v_dim)};
  Uses writes{rows("queries.grad", shape.head_dim), keys("keys_values.grad")};
  alone.add(std::move(shape), std::move(reads), std::move(writes));
}

void check_backward(const Operator& op) {
  if (op.reads.size() <= kErrors || op.writes.size() < 2)
    throw InputError(
        "must read the queries, the keys and values, the output and its gradient, and write the gradients of "
        "the first two");
}

}  // namespace tilesim
