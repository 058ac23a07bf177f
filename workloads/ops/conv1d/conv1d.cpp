// The causal depthwise convolution, with its SiLU, that state-space and linear-attention layers start with.
// Each channel of a token is a weighted sum of its last `taps` values. A sequence's state carries the last
// `taps` - 1 tokens from one call to the next, so a decode step is `seq` = 1.
#include "hw_models/kernel/sequential.hpp"
#include "workloads/ops/interface/sized.hpp"

namespace tilesim {
namespace {

// A block owns a strip of channels and slides down a run of tokens, a few in each iteration.
struct Tiling {
  Footprint footprint;
  Count strip;
  Count iteration_tokens;
  Count block_iterations;
};

// A thread keeps one 4-byte word of channels: its weights and its last inputs stay in registers. It loads one
// token at a time.
Tiling tile_for_threads(Count taps, DType dtype, const Core& core) {
  constexpr Count kThreads = 128, kPlainRegisters = 32, kIterationTokens = 1, kBlockIterations = 8;
  const Count threads = std::min(kThreads, core.threads);
  const Count lane_channels = std::max<Count>(1, 32 / bits_of(dtype));
  const Count registers = std::min(kPlainRegisters + 2 * taps * lane_channels, core.thread_registers);
  return {{threads, registers}, threads * lane_channels, kIterationTokens, kBlockIterations};
}

// A sequential core takes as many tokens as fill its window, with their outputs.
Tiling tile_for_sequence(Count seq, Count channels, DType dtype, const Hardware& hardware,
                         const Stack& stack) {
  const Bytes window = std::min(stack.window, smem_budget(hardware, 1) / as_double(kDoubleBuffered));
  const Bytes element = 2 * element_size(dtype);
  const Count strips = to_count(element * as_double(channels) / window);
  const Count strip =
      std::min(ceil_div(channels, strips), std::max<Count>(1, static_cast<Count>(window / element)));
  const Count tokens = std::clamp<Count>(static_cast<Count>(window / (element * as_double(strip))), 1, seq);
  return {whole_core(hardware, element * product(kDoubleBuffered, strip, tokens)), strip, tokens, 1};
}

class Conv1d : public SizedOperator {
 public:
  Conv1d()
      : SizedOperator("conv1d", Component::attention,
                      {{"batch", "number of sequences", Axis::tokens, 1},
                       {"seq", "new tokens of each sequence", Axis::tokens},
                       {"channels", "width of a token", Axis::sharded_weights},
                       {"taps", "kernel size, in tokens", Axis::weights, 4, {2, 32}}}) {
    provenance = Provenance::measured;
  }

  std::vector<Argument> arguments(const SizedOp& shape) const override {
    const auto [batch, seq, channels, taps] = shape.first<4>();
    return {{"input", Access::read, {batch, seq, channels}},
            {"weights", Access::read, {taps, channels}, Role::weights},
            {"output", Access::write, {batch, seq, channels}},
            {"state", Access::update, {batch, taps - 1, channels}, Role::kv_cache}};
  }

  Kernels kernels(const Operator& op, const Target& target) const override {
    const SizedOp& shape = sizes_of(op);
    const Hardware& hardware = target.device.hardware;
    const auto [batch, seq, channels, taps] = shape.first<4>();
    const Use &input = op.reads[0], &weights = op.reads[1], &output = op.writes[0];
    const Use &old_state = op.reads[2], &new_state = op.writes[1];
    const bool sequential = hardware.core.sequential;
    const Tiling tiling = sequential ? tile_for_sequence(seq, channels, shape.dtype, hardware, target.stack)
                                     : tile_for_threads(taps, shape.dtype, hardware.core);

    Kernel kernel{.name = "conv1d", .family = Family::convolution, .footprint = tiling.footprint};
    const Count iterations = ceil_div(seq, tiling.iteration_tokens);
    const Count runs = ceil_div(iterations, tiling.block_iterations);
    const Count strips = ceil_div(channels, tiling.strip);
    kernel.grid.classes = {{to_count(product(batch, runs, strips)), as_double(iterations) / as_double(runs)}};
    kernel.buffers = sequential ? kDoubleBuffered : 1;
    kernel.persistent = kernel.overlaps_epilogue = sequential;

    // Every block loads its weights, and the tokens before its run: the state, or else the end of a run that
    // is under way beside it. Requests beyond an operand's footprint hit in the first cache.
    Operand& taken = kernel.stream(weights.tensor, Part::prologue, false, weights.bytes);
    taken.requested *= product(batch, runs);
    taken.tile *= product(batch, runs);
    kernel.stream(old_state.tensor, Part::prologue, false, old_state.bytes);
    Operand& tokens = kernel.stream(input.tensor, Part::loop, false, input.bytes);
    tokens.requested += input.bytes * (product(runs - 1, taps - 1) / as_double(seq));
    tokens.tile = tokens.requested / kernel.grid.iterations();
    kernel.stream(output.tensor, Part::loop, true, output.bytes);
    kernel.stream(new_state.tensor, Part::epilogue, true, new_state.bytes);

    // A multiply-add a tap, then SiLU: two more instructions, an exponential and a reciprocal. Lanes past the
    // last channel issue all the same.
    const double elements = product(tiling.strip, seq) / as_double(iterations);
    Compute& iteration = kernel.compute[Part::loop];
    iteration.vector = Flops{elements * as_double(taps + 2)};
    iteration.sfu = Flops{elements * 2};
    if (!sequential)
      iteration.bookkeeping = Flops{elements * target.stack.recurrent.convolution_instructions};
    if (sequential) {
      iteration.smem_writes = element_size(shape.dtype) * elements;
      iteration.smem_reads = iteration.smem_writes * as_double(taps);
    }
    return {kernel};
  }
};

}  // namespace

void add_conv1d(OpTypes& types) {
  static const Conv1d type;
  types.push_back(&type);
}

}  // namespace tilesim
