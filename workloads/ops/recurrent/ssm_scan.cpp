// Mamba-2's scan. Within a chunk it is masked attention, with C as queries and B as keys; the state carries
// the rest from one chunk to the next.
#include "hw_models/kernel/matrix_tile.hpp"
#include "workloads/ops/recurrent/recurrent.hpp"
#include "workloads/ops/recurrent/state.hpp"

namespace tilesim {
namespace {

// Of a prefill, token by token: one outer product joins the state, and C meets it.
Flops recurrence_flops(const SsmScan& shape) {
  return {shape.seq == 1
              ? 0
              : product(2, 2, shape.batch, shape.seq, shape.heads, shape.head_dim, shape.state_dim)};
}

double chunk_states(const SsmScan& shape) {
  return product(shape.batch, ceil_div(shape.seq, shape.chunk), shape.heads, shape.head_dim, shape.state_dim);
}

class ScanKernels {
 public:
  ScanKernels(const Operator& op, const Target& target)
      : target_(target),
        shape_(SsmScan::of(SizedOperator::sizes_of(op))),
        states_{shape_.batch, shape_.heads, shape_.state_dim, shape_.head_dim, shape_.dtype},
        uses_{op.reads[0],
              op.reads[1],
              op.reads[2],
              op.reads[3],
              op.writes[0],
              op.writes[1],
              as_double(shape_.heads) / as_double(shape_.groups)},
        chunk_(shape_.chunk),
        depth_(shape_.state_dim),
        columns_(states_.columns_in_block(target.device.hardware, shape_.head_dim)),
        parts_(as_double(ceil_div(shape_.head_dim, columns_))),
        steps_(as_double(ceil_div(shape_.seq, chunk_))) {}

  Kernels declare() const {
    // Decay, the input's outer product, and C's product.
    constexpr double kUpdateWork = 3;
    if (shape_.seq == 1) return {update_states(states_, uses_, kUpdateWork, target_)};
    return shape_.fused ? Kernels{fused()} : chain();
  }

 private:
  Bytes tile(Count cols) const { return element_size(shape_.dtype) * product(chunk_, cols); }

  // The decayed scores meet the input, and C meets the state that the chunk began with.
  void multiply_output(LoopKernel& kernel) const {
    kernel.multiply(chunk_, columns_, chunk_).multiply(chunk_, columns_, depth_);
    kernel.compute(Part::loop, product(4, chunk_, chunk_ + columns_), product(chunk_, chunk_));
  }

  // FlashInfer's: a block walks one head's chunks.
  Kernel fused() const {
    const StateWalk& library = target_.stack.recurrent.scan;
    LoopKernel walk({.name = "scan_fused",
                     .family = Family::recurrent,
                     .dtype = shape_.dtype,
                     .blocks = states_.count() * parts_,
                     .steps = steps_,
                     .threads = 512,
                     .registers = 128,
                     .stage = tile(2 * depth_ + columns_),
                     .stages = 2,
                     .step_sync = library.step_sync,
                     .block_sync = library.block_sync},
                    target_);
    multiply_output(walk);
    walk.multiply(chunk_, chunk_, depth_).multiply(depth_, columns_, chunk_);
    carry_state(walk, uses_);
    walk.read(uses_.shared, Part::loop, uses_.sharers * parts_);
    walk.read(uses_.gates, Part::loop, parts_);
    walk.read(uses_.own);
    walk.write(uses_.output);
    return walk.finish(recurrence_flops(shape_), shape_.heads);
  }

  LoopKernel over_chunks(const char* name, double blocks, Bytes stage) const {
    return {{.name = name,
             .family = Family::chunked,
             .dtype = shape_.dtype,
             .blocks = blocks * steps_,
             .registers = 128,
             .stage = stage},
            target_};
  }

  // The five Triton kernels of the reference code.
  Kernels chain() const {
    Temporaries temporary;
    const double heads = states_.count() * parts_;
    const Use half{uses_.shared.tensor, uses_.shared.bytes / 2};

    const Use decays = temporary(2 * kAccumulator * (states_.count() * as_double(shape_.seq)));
    LoopKernel sum = over_chunks("scan_decays", states_.count(), {});
    sum.compute(Part::loop, product(8, chunk_), product(2, chunk_));
    sum.read(uses_.gates);
    sum.write(decays, Part::epilogue);

    const Use added = temporary(kAccumulator * chunk_states(shape_));
    LoopKernel own = over_chunks("scan_states", heads, tile(depth_ + columns_));
    own.multiply(depth_, columns_, chunk_).compute(Part::loop, product(2, chunk_, depth_));
    own.read(half, Part::loop, uses_.sharers * parts_);
    own.read(uses_.own);
    own.read(decays, Part::loop, parts_);
    own.write(added, Part::epilogue);

    constexpr double kPassed = 2048;  // elements of a state, by one block
    const Use starts = temporary(element_size(shape_.dtype) * chunk_states(shape_));
    LoopKernel pass({.name = "scan_walk",
                     .family = Family::chunked,
                     .dtype = shape_.dtype,
                     .blocks = states_.count() * std::ceil(product(depth_, shape_.head_dim) / kPassed),
                     .steps = steps_,
                     .stages = 2},
                    target_);
    pass.compute(Part::loop, 2 * kPassed);
    carry_state(pass, uses_);
    pass.read(added);
    pass.write(starts);

    const Use scores = temporary(kAccumulator * product(shape_.batch, shape_.groups, shape_.seq, chunk_));
    LoopKernel score = over_chunks("scan_scores", product(shape_.batch, shape_.groups), tile(2 * depth_));
    score.multiply(chunk_, chunk_, depth_);
    score.read(uses_.shared);
    score.write(scores, Part::epilogue);

    LoopKernel output = over_chunks("scan_output", heads, tile(depth_ + 2 * columns_));
    multiply_output(output);
    for (const Use& use : {half, scores}) output.read(use, Part::loop, uses_.sharers * parts_);
    output.read(decays, Part::loop, parts_);
    for (const Use& use : {uses_.own, starts}) output.read(use);
    output.write(uses_.output, Part::epilogue);
    return {sum.finish({}, shape_.heads), own.finish({}, shape_.heads), pass.finish({}, shape_.heads),
            score.finish(), output.finish(recurrence_flops(shape_), shape_.heads)};
  }

  const Target& target_;
  SsmScan shape_;
  States states_;
  RecurrentOperands uses_;
  Count chunk_;
  Count depth_;
  Count columns_;
  double parts_;
  double steps_;
};

class SsmScanType : public SizedOperator {
 public:
  SsmScanType()
      : SizedOperator(
            "ssm_scan", Component::attention,
            {{"batch", "number of sequences", Axis::tokens, 1},
             {"seq", "new tokens of each sequence", Axis::tokens},
             {"heads",
              "Mamba-2 heads, each with its own state",
              Axis::sharded_weights,
              0,
              {1, limits::kHeads}},
             {"head_dim", "width of a head's input", Axis::weights, 64, {1, 4096}},
             {"state_dim", "state size, the width of B and C", Axis::weights, 128, {1, 1024}},
             {"groups",
              "groups of heads, each of which shares one B and C",
              Axis::sharded_weights,
              1,
              {1, limits::kHeads},
              1},
             {"chunk", "tokens in each chunk of a prefill's scan", Axis::weights, 128, {8, 1024}},
             Key::choice("fusion", "on takes the stack's fused kernel, if it has one", {"on", "off"}),
             state_dtype_key()}) {}

  std::vector<Argument> arguments(const SizedOp& sized) const override {
    const SsmScan shape = SsmScan::of(sized);
    if (shape.heads % shape.groups != 0)
      throw InputError("groups: {} do not divide {} heads", shape.groups, shape.heads);
    const double tokens = product(shape.batch, shape.seq);
    return {{"input", Access::read, {tokens, shape.heads, shape.head_dim}},
            {"b_c", Access::read, {tokens, shape.groups, 2 * shape.state_dim}},
            {"steps", Access::read, {tokens, shape.heads}},
            {"output", Access::write, {tokens, shape.heads, shape.head_dim}},
            {"state",
             Access::update,
             {shape.batch, shape.heads, shape.head_dim * shape.state_dim},
             Role::kv_cache,
             shape.state_dtype}};
  }

  Flops useful_flops(const Operator& op) const override {
    return recurrence_flops(SsmScan::of(sizes_of(op)));
  }

  Expansion expand(const Operator& op, const Stack& stack, Caller /*caller*/) const override {
    SsmScan shape = SsmScan::of(sizes_of(op));
    shape.fused = shape.fused && stack.recurrent.scan.offered;
    Expansion expansion{{op}};
    if (shape.seq > 1 && !shape.fused)
      expansion.workspace = (kAccumulator + element_size(shape.dtype)) * chunk_states(shape);
    expansion.stages.front().attributes = shape.sized();
    return expansion;
  }

  // Only the fused kernel was timed. A decode step is the delta rule's kernel with less arithmetic.
  Provenance provenance_of(const Operator& op, const Stack& stack) const override {
    const SsmScan shape = SsmScan::of(sizes_of(op));
    return shape.seq == 1 || (shape.fused && stack.recurrent.scan.offered) ? Provenance::measured
                                                                           : Provenance::unmeasured;
  }

  Kernels kernels(const Operator& op, const Target& target) const override {
    return ScanKernels(op, target).declare();
  }
};

}  // namespace

const OpType& ssm_scan_type() {
  static const SsmScanType type;
  return type;
}

SsmScan SsmScan::of(const SizedOp& shape) {
  const auto [batch, seq, heads, head_dim, state_dim, groups, chunk, fusion, state] = shape.first<9>();
  return {batch,      seq, heads, head_dim, state_dim, groups, chunk, fusion == 1, state_dtype_at(state),
          shape.dtype};
}

SizedOp SsmScan::sized() const {
  return {&ssm_scan_type(),
          {batch, seq, heads, head_dim, state_dim, groups, chunk, fused ? 1 : 2,
           size_of_state_dtype(state_dtype)},
          dtype};
}

}  // namespace tilesim
