// Within a chunk, the tokens' corrections depend on each other through a triangular system. Solving it turns
// the recurrence into products, and leaves only the walk from chunk to chunk serial.
#include "workloads/ops/recurrent/delta_kernels.hpp"

#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/recurrent/state.hpp"

namespace tilesim {
namespace {

constexpr Count kChunk = 64;
// Decays for each channel overflow 16 bits over a longer run.
constexpr Count kChannelChunk = 16;

class DeltaKernels {
 public:
  DeltaKernels(const Operator& op, const Target& target)
      : target_(target),
        shape_(DeltaRule::of(SizedOperator::sizes_of(op))),
        states_{shape_.batch, shape_.heads, shape_.key_dim, shape_.value_dim, shape_.dtype},
        uses_{op.reads[1],
              op.reads[0],
              op.reads[2],
              op.reads[3],
              op.writes[0],
              op.writes[1],
              as_double(shape_.heads) / as_double(shape_.key_heads)},
        depth_(shape_.key_dim),
        width_(shape_.value_dim),
        chunk_(shape_.fused && shape_.channel_gate ? kChannelChunk : kChunk),
        steps_(as_double(ceil_div(shape_.seq, chunk_))) {}

  Kernels declare() && {
    // Decay, the key's product, the correction and the query's product.
    constexpr double kUpdateWork = 4;
    if (shape_.seq == 1) return {update_states(states_, uses_, kUpdateWork, target_)};
    if (!shape_.fused) {
      add_chain();
    } else if (shape_.channel_gate) {
      add_prepared_walk();
    } else {
      add_fused_walk();
    }
    return std::move(kernels_);
  }

 private:
  Bytes tile(Count cols) const { return element_size(shape_.dtype) * product(chunk_, cols); }
  // With this much for each token of each head.
  Use temporary(Count cols, Bytes element) {
    return temporary_(element * (states_.count() * product(shape_.seq, cols)));
  }
  Use temporary(Count cols) { return temporary(cols, element_size(shape_.dtype)); }
  void add(LoopKernel& kernel, Flops useful = {}) { kernels_.push_back(kernel.finish(useful, shape_.heads)); }

  // A block for each chunk of each head, or `parts` of them.
  LoopKernel over_chunks(const char* name, Family family, Bytes stage, double parts = 1) const {
    return {{.name = name,
             .family = family,
             .dtype = shape_.dtype,
             .blocks = states_.count() * steps_ * parts,
             .registers = 128,
             .stage = stage},
            target_};
  }

  // One block holds a whole core, and as much of a head's state as it can.
  LoopKernel fused_walk(const StateWalk& library, Count columns, Bytes stage) const {
    return {{.name = "delta_fused",
             .family = Family::recurrent,
             .dtype = shape_.dtype,
             .blocks = states_.count() * as_double(ceil_div(width_, columns)),
             .steps = steps_,
             .threads = 384,
             .registers = 168,
             .stage = stage,
             .stages = 3,
             .step_sync = library.step_sync,
             .block_sync = library.block_sync},
            target_};
  }

  // Keys and queries meet the state, the solved system corrects the values, and those join output and state.
  void multiply_state(LoopKernel& walk, Count columns) const {
    walk.multiply(2 * chunk_, columns, depth_)
        .multiply(2 * chunk_, columns, chunk_)
        .multiply(depth_, columns, chunk_);
    walk.compute(Part::loop, product(2, depth_ + 2 * chunk_, columns));
  }

  // The scores of keys and of queries against the chunk's keys, with their decays.
  void multiply_within(LoopKernel& kernel) const {
    kernel.multiply(2 * chunk_, chunk_, depth_)
        .compute(Part::loop, product(6, chunk_, chunk_), product(chunk_, chunk_));
  }

  // FlashInfer's.
  void add_fused_walk() {
    const Count columns = states_.columns_in_block(target_.device.hardware, width_);
    const double parts = as_double(ceil_div(width_, columns));
    LoopKernel walk = fused_walk(target_.stack.recurrent.delta, columns, tile(2 * depth_ + columns));
    multiply_within(walk);
    multiply_state(walk, columns);
    carry_state(walk, uses_);
    walk.read(uses_.shared, Part::loop, uses_.sharers * parts);
    walk.read(uses_.gates, Part::loop, parts);
    walk.read(uses_.own);
    walk.write(uses_.output);
    add(walk, recurrence_flops(shape_));
  }

  // FlashKDA's. It stores decayed queries, two forms of the keys and two small matrices for the walk.
  void add_prepared_walk() {
    const Count stored = 3 * depth_ + 2 * chunk_;
    const Use prepared = temporary(stored);
    LoopKernel prepare = over_chunks("delta_prepare", Family::recurrent, tile(stored));
    multiply_within(prepare);
    prepare.compute(Part::loop, product(12, chunk_, depth_), product(3, chunk_, depth_));
    prepare.read(uses_.shared, Part::loop, uses_.sharers);
    prepare.read(uses_.gates);
    prepare.write(prepared, Part::epilogue);
    add(prepare);

    const Count columns = states_.columns_in_block(target_.device.hardware, width_);
    LoopKernel walk = fused_walk(target_.stack.recurrent.channel_delta, columns, tile(stored + columns));
    multiply_state(walk, columns);
    carry_state(walk, uses_);
    walk.read(prepared, Part::loop, as_double(ceil_div(width_, columns)));
    walk.read(uses_.own);
    walk.write(uses_.output);
    add(walk, recurrence_flops(shape_));
  }

  // An elementwise pass over `input`, whose rows have `cols` elements.
  Use add_pass(const char* name, const Use& input, Count cols, Bytes output, double blocks) {
    const Use result = temporary_(output);
    LoopKernel pass(
        {.name = name, .family = Family::chunked, .dtype = shape_.dtype, .blocks = blocks, .registers = 32},
        target_);
    pass.compute(Part::loop, product(4, chunk_, cols));
    pass.read(input);
    pass.write(result, Part::epilogue);
    add(pass);
    return result;
  }

  // Flash Linear Attention's, with every intermediate in memory.
  void add_chain() {
    const double chunks = states_.count() * steps_;
    const Use half{uses_.shared.tensor, uses_.shared.bytes / 2};
    const Use queries = add_pass("delta_norm", half, depth_, half.bytes, chunks / uses_.sharers);
    const Use keys = add_pass("delta_norm", half, depth_, half.bytes, chunks / uses_.sharers);
    const Count gate_cols = shape_.channel_gate ? depth_ : 1;
    const Use decays = add_pass("delta_decays", uses_.gates, gate_cols,
                                kAccumulator * (states_.count() * product(shape_.seq, gate_cols)), chunks);
    const Use inverse = add_solution(keys, decays);

    const Use applied = temporary(depth_ + width_);
    LoopKernel apply = over_chunks("delta_apply", Family::chunked, tile(chunk_ + depth_ + width_));
    apply.multiply(chunk_, depth_ + width_, chunk_).compute(Part::loop, product(3, chunk_, depth_ + width_));
    apply.read(keys, Part::loop, uses_.sharers);
    for (const Use& use : {uses_.own, inverse, decays}) apply.read(use);
    apply.write(applied, Part::epilogue);
    add(apply);

    const Use corrected = temporary(width_);
    const Use starts = temporary_(element_size(shape_.dtype) * (chunks * product(depth_, width_)));
    add_chain_walk(keys, decays, applied, corrected, starts);

    const Count columns = std::min<Count>(width_, 64);
    const double parts = as_double(ceil_div(width_, columns));
    LoopKernel output = over_chunks(
        "delta_output", Family::chunked,
        tile(2 * depth_ + columns) + element_size(shape_.dtype) * product(depth_, columns), parts);
    output.multiply(chunk_, columns + chunk_, depth_).multiply(chunk_, columns, chunk_);
    output.compute(Part::loop, product(4, chunk_, chunk_ + columns), product(chunk_, chunk_));
    for (const Use& use : {queries, keys}) output.read(use, Part::loop, uses_.sharers * parts);
    output.read(decays, Part::loop, parts);
    for (const Use& use : {corrected, starts}) output.read(use);
    output.write(uses_.output, Part::epilogue);
    add(output);
  }

  // Forms each chunk's system, and inverts it in blocks of 16 rows.
  Use add_solution(const Use& keys, const Use& decays) {
    const Use system = temporary(chunk_, kAccumulator);
    LoopKernel form = over_chunks("delta_system", Family::chunked, tile(depth_));
    form.multiply(chunk_, chunk_, depth_)
        .compute(Part::loop, product(4, chunk_, chunk_), product(chunk_, chunk_));
    // A decay for each channel is applied anew to each pair of 16-row blocks.
    if (shape_.channel_gate)
      form.compute(Part::loop, product(16, chunk_, depth_), product(4, chunk_, depth_));
    form.read(keys, Part::loop, uses_.sharers);
    form.read(decays);
    form.write(system, Part::epilogue);
    add(form);

    const Use inverse = temporary(chunk_);
    LoopKernel solve = over_chunks("delta_solve", Family::chunked, kAccumulator * product(chunk_, chunk_));
    solve.compute(Part::loop, product(chunk_, chunk_, chunk_) / 3);
    solve.read(system);
    solve.write(inverse, Part::epilogue);
    add(solve);
    return inverse;
  }

  void add_chain_walk(const Use& keys, const Use& decays, const Use& applied, const Use& corrected,
                      const Use& starts) {
    const Count columns = states_.columns_in_block(target_.device.hardware, 32);
    const double parts = as_double(ceil_div(width_, columns));
    LoopKernel walk({.name = "delta_walk",
                     .family = Family::chunked,
                     .dtype = shape_.dtype,
                     .blocks = states_.count() * parts,
                     .steps = steps_,
                     .registers = 168,
                     .stage = tile(2 * depth_ + columns),
                     .stages = 2,
                     .step_sync = target_.stack.recurrent.chain_step_sync},
                    target_);
    walk.multiply(chunk_, columns, depth_).multiply(depth_, columns, chunk_);
    walk.compute(Part::loop, product(3, depth_ + chunk_, columns));
    carry_state(walk, uses_);
    walk.read(keys, Part::loop, uses_.sharers * parts);
    walk.read(decays, Part::loop, shape_.channel_gate ? 1 : parts);
    // Each block takes all of the solved keys, and its own columns of the solved values.
    walk.read(applied, Part::loop,
              (parts * as_double(depth_) + as_double(width_)) / as_double(depth_ + width_));
    walk.write(corrected);
    walk.write(starts);
    add(walk, recurrence_flops(shape_));
  }

  const Target& target_;
  DeltaRule shape_;
  States states_;
  RecurrentOperands uses_;
  Count depth_;
  Count width_;
  Count chunk_;
  double steps_;
  Temporaries temporary_;
  Kernels kernels_;
};

}  // namespace

Kernels delta_kernels(const Operator& op, const Target& target) { return DeltaKernels(op, target).declare(); }

Bytes delta_workspace(const DeltaRule& shape) {
  if (shape.seq == 1 || (shape.fused && !shape.channel_gate)) return {};
  const Count each = shape.fused ? 3 * shape.key_dim + 2 * kChannelChunk
                                 : 3 * shape.key_dim + 2 * shape.value_dim + kChunk +
                                       shape.key_dim * shape.value_dim / kChunk;
  return element_size(shape.dtype) * product(shape.batch, shape.seq, shape.heads, each);
}

}  // namespace tilesim
