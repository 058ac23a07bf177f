// Absorbed latent attention of each query over its own list of keys. Queries cannot share a tile, so its rows
// are one query's heads.
#include "workloads/ops/interface/loop_kernel.hpp"
#include "workloads/ops/sparse/sparse.hpp"

namespace tilesim {
namespace {

constexpr std::array kCacheTypes{DType::bf16, DType::fp16, DType::fp8};

struct Gather {
  Scored rows;
  Count heads, kept, rank, width;
  DType kv_dtype;

  explicit Gather(const SizedOp& shape)
      : rows(Scored::of(shape)),
        heads(shape.sizes[3]),
        kept(shape.sizes[4]),
        rank(shape.sizes[5]),
        width(rank + shape.sizes[6]),
        kv_dtype(kCacheTypes[static_cast<std::size_t>(shape.sizes[7] - 1)]) {}

  Bytes key() const { return element_size(kv_dtype) * as_double(width); }
  // That some query of a sequence chooses, if each chooses independently.
  double distinct_keys() const {
    const double missed = 1 - std::min(1.0, as_double(kept) / rows.mean_keys());
    return std::max(as_double(kept), rows.mean_keys() * (1 - std::pow(missed, as_double(rows.q_len))));
  }
};

class SparseMla : public SizedOperator {
 public:
  SparseMla()
      : SizedOperator(
            "sparse_mla", Component::attention,
            scored_keys({{"heads", "query heads", Axis::sharded_weights, 0, {1, limits::kHeads}},
                         {"top_k", "keys that each query attends to", Axis::weights},
                         {"kv_lora_rank", "width of MLA's cached latent", Axis::weights, 512, {1, 4096}},
                         {"qk_rope_dim", "width of the rotated part of a key", Axis::weights, 64, {1, 1024}},
                         Key::choice("kv_dtype", "format of the KV cache: bf16, fp16 or fp8",
                                     {"bf16", "fp16", "fp8"})})) {
    provenance = Provenance::measured;
  }

  std::vector<Argument> arguments(const SizedOp& shape) const override {
    const Gather sizes(shape);
    const Scored& rows = sizes.rows;
    rows.check(sizes.kept);
    return {
        {"queries", Access::read, {rows.queries(), sizes.heads, sizes.width}},
        {"kv_cache", Access::read, {rows.batch, rows.kv_len, sizes.width}, Role::kv_cache, sizes.kv_dtype},
        {"places", Access::read, {rows.queries(), sizes.kept}, Role::activations, DType::fp32},
        {"output", Access::write, {rows.queries(), sizes.heads, sizes.rank}}};
  }

  Flops useful_flops(const Operator& op) const override {
    const Gather sizes(sizes_of(op));
    return {sizes.rows.queries() * product(2, sizes.heads, sizes.kept, sizes.width + sizes.rank)};
  }

  bool gathers(const Operator& op, const Use& read, const Tensor& /*tensor*/) const override {
    return read.tensor == op.reads[1].tensor;
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller caller) const override {
    const Gather sizes(sizes_of(op));
    const bool same = caller == Caller::benchmark && stack.benchmark.same_keys;
    Expansion expansion{{op}};
    expansion.stages.front().reads[1].bytes =
        sizes.key() * as_double(sizes.rows.batch) * (same ? as_double(sizes.kept) : sizes.distinct_keys());
    return expansion;
  }

  // FlashMLA's. Where two cores can share an instruction, each fetches half of the keys.
  Kernels kernels(const Operator& op, const Target& target) const override {
    constexpr Count kBlockHeads = 64, kStepKeys = 64;
    constexpr double kScoreWork = 4.5;
    const SizedOp& shape = sizes_of(op);
    const Gather sizes(shape);
    const Hardware& hardware = target.device.hardware;
    const Bytes query = element_size(shape.dtype) * as_double(sizes.width);
    const Count heads =
        fitting_in(smem_budget(hardware, 1) / 2, query,
                   target.stack.sparse.pads_heads ? kBlockHeads : std::min(kBlockHeads, sizes.heads));
    const Count tiles = ceil_div(sizes.heads, heads);
    const Count pair = hardware.matrix.paired && tiles % 2 == 0 ? 2 : 1;
    const Count keys = kStepKeys * pair;
    LoopKernel gather({.name = "sparse_mla",
                       .family = Family::gathered,
                       .dtype = shape.dtype,
                       .blocks = sizes.rows.queries() * as_double(tiles),
                       .steps = as_double(ceil_div(sizes.kept, keys)),
                       .threads = 384,
                       .registers = 168,
                       .held = query * as_double(heads),
                       .stage = query * kStepKeys,
                       .stages = 2,
                       .specialised = true},
                      target);
    gather.multiply(heads, keys, sizes.width, pair).multiply(heads, sizes.rank, keys, pair);
    gather.compute(Part::loop, kScoreWork * product(heads, keys) + product(heads, sizes.rank),
                   product(heads, keys));
    if (bits_of(sizes.kv_dtype) < bits_of(shape.dtype))
      gather.compute(Part::loop, product(kStepKeys, sizes.width));
    gather.compute(Part::epilogue, product(2, heads, sizes.rank));
    gather.read(op.reads[0], Part::prologue);
    gather.read(op.reads[2], Part::prologue, as_double(tiles));

    // A key comes round again after any number of its sequence's others.
    const Use& cache = op.reads[1];
    const Bytes chosen = std::max(cache.bytes, sizes.key() * (sizes.rows.queries() * as_double(sizes.kept)));
    const Bytes pool = cache.bytes / as_double(sizes.rows.batch) *
                       std::max(1.0, gather.running() / product(sizes.rows.q_len, tiles));
    gather.read(cache, Part::loop, chosen / cache.bytes * as_double(tiles / pair)).rereads[0] = {
        chosen - cache.bytes, pool / 2, pool / 2};
    gather.write(op.writes[0], Part::epilogue);
    return {gather.finish(useful_flops(op))};
  }
};

}  // namespace

SizedOp sparse_mla(Scored rows, Count heads, Count kept, Count rank, Count rope_dim, DType dtype,
                   DType kv_dtype) {
  static const SparseMla type;
  const Count cache = bits_of(kv_dtype) < 16 ? 3 : 1;
  return {&type, {rows.batch, rows.q_len, rows.kv_len, heads, kept, rank, rope_dim, cache}, dtype};
}

}  // namespace tilesim
