// The indexer: small query heads meet one shared key for each token, and their rectified scores are summed.
#include "hw_models/devices/hardware_file.hpp"
#include "workloads/ops/interface/loop_kernel.hpp"
#include "workloads/ops/sparse/sparse.hpp"

namespace tilesim {
namespace {

class IndexScores : public SizedOperator {
 public:
  IndexScores()
      : SizedOperator("index_scores", Component::attention,
                      scored_keys({{"heads", "query heads", Axis::weights, 0, {1, 1024}},
                                   {"head_dim", "width of a query or key", Axis::weights, 128, {1, 1024}},
                                   split_key()})) {
    provenance = Provenance::measured;
    multiplies = true;
  }

  std::vector<Argument> arguments(const SizedOp& shape) const override {
    const Scored rows = Scored::of(shape);
    rows.check();
    const Count heads = shape.sizes[3], width = shape.sizes[4];
    return {{"queries", Access::read, {rows.queries(), heads, width}},
            {"keys", Access::read, {rows.batch, rows.kv_len, width}, Role::kv_cache},
            {"scores", Access::write, {rows.queries(), rows.mean_keys()}, Role::activations, DType::fp32}};
  }

  Flops useful_flops(const Operator& op) const override {
    const SizedOp& shape = sizes_of(op);
    return {Scored::of(shape).pairs() * product(2, shape.sizes[3], shape.sizes[4])};
  }

  // DeepGEMM's: the heads of a few queries make up a tile's 128 columns, and the keys stream past them.
  Kernels kernels(const Operator& op, const Target& target) const override {
    constexpr Count kColumns = 128, kStepKeys = 256;
    constexpr double kWork = 2;  // for each head's score: a ReLU and a weighted sum
    const SizedOp& shape = sizes_of(op);
    const Scored rows = Scored::of(shape);
    const Count heads = shape.sizes[3], width = shape.sizes[4];
    const Hardware& hardware = target.device.hardware;
    require_arithmetic(hardware, shape.dtype);
    const Bytes key = element_size(shape.dtype) * as_double(width);
    const Count queries = fitting_in(smem_budget(hardware, 1) / 2, key * as_double(heads),
                                     std::clamp<Count>(kColumns / heads, 1, rows.q_len));
    const double readers = as_double(ceil_div(rows.q_len, queries));
    const double tiles = as_double(rows.batch) * readers;
    const double steps = std::ceil(rows.mean_keys() / kStepKeys);
    const double cores = as_double(hardware.cores);
    // A split kernel gives every core an equal share of all the steps.
    const double blocks = shape.sizes[5] == 2 || target.stack.free_of_rules
                              ? std::min(tiles * steps, std::ceil(tiles / cores) * cores)
                              : tiles;

    LoopKernel index({.name = "index",
                      .family = Family::indexer,
                      .dtype = shape.dtype,
                      .blocks = blocks,
                      .steps = steps * tiles / blocks,
                      .threads = 640,
                      .registers = 96,
                      .held = key * product(queries, heads),
                      .stage = key * kStepKeys,
                      .stages = 3,
                      .specialised = true},
                     target);
    index.multiply(kStepKeys, queries * heads, width)
        .compute(Part::loop, kWork * product(kStepKeys, queries, heads));
    index.read(op.reads[0], Part::prologue, blocks / tiles);
    const Use& cache = op.reads[1];
    Operand& keys =
        index.read(cache, Part::loop, std::max(1.0, readers * rows.mean_keys() / as_double(rows.kv_len)));
    // The blocks of a wave share a sequence's keys. The next wave comes back for them, after this one's
    // scores.
    const double waves = blocks / index.running();
    if (const double visits = waves / as_double(rows.batch); visits > 1) {
      keys.rereads[0] = {keys.requested / readers * (visits - 1),
                         cache.bytes / as_double(rows.batch) + op.writes[0].bytes / waves};
    }
    index.write(op.writes[0]);
    return {index.finish(useful_flops(op))};
  }
};

}  // namespace

SizedOp index_scores(Scored rows, Count heads, Count head_dim, bool split, DType dtype) {
  static const IndexScores type;
  return {&type, {rows.batch, rows.q_len, rows.kv_len, heads, head_dim, split ? 2 : 1}, dtype};
}

}  // namespace tilesim
