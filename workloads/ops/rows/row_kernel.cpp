#include "workloads/ops/rows/row_kernel.hpp"

#include <bit>
#include <cmath>

#include "hw_models/kernel/matrix_tile.hpp"
#include "hw_models/kernel/sequential.hpp"

namespace tilesim {
namespace {

// How a kernel spreads its elements over threads.
struct ThreadLayout {
  Count blocks;
  Count threads;
  Count registers;
  double iterations;
  double passes;
  double padding = 1;  // lanes that issue, over elements
  bool reduces_across_warps = true;
};

constexpr Count kRowRegisters = 32;

ThreadLayout lay_out(const RowOp& op, const RowLibrary& library, const Core& core) {
  const Count per_thread = std::max<Count>(1, library.load_bytes * 8 / bits_of(op.dtype));
  const Count most_threads = std::min(library.threads, core.threads);
  if (library.flat) {
    const Count blocks = to_count(product(op.rows, op.cols) / product(most_threads, per_thread));
    return {blocks, most_threads, kRowRegisters, 1, 1};
  }
  if (op.cols <= library.warp_cols) {
    // A warp loads a whole row into registers, and its code is unrolled for a power of two.
    const auto width =
        static_cast<Count>(std::bit_ceil(static_cast<std::uint64_t>(std::max(op.cols, core.warp))));
    const Count registers = std::min(kRowRegisters + width / core.warp, core.thread_registers);
    return {ceil_div(op.rows, core.partitions),
            core.partitions * core.warp,
            registers,
            1,
            1,
            as_double(width) / as_double(op.cols),
            false};
  }
  const Count useful = round_up(ceil_div(op.cols, per_thread), core.warp);
  const Count threads = library.fixed_threads ? most_threads : std::min(most_threads, useful);
  const double passes = as_double(library.passes);
  return {op.rows, threads, kRowRegisters, passes * as_double(ceil_div(op.cols, threads * per_thread)),
          passes};
}

// Halves a block until one fits a core, as a library would on a smaller one.
void shrink_to_fit(RowLibrary& library, const RowOp& op, const Hardware& hardware) {
  for (;; library.threads /= 2, library.warp_cols /= 2) {
    const ThreadLayout layout = lay_out(op, library, hardware.core);
    const Footprint footprint{layout.threads, std::min(layout.registers, hardware.core.thread_registers)};
    if (occupancy(hardware, footprint).blocks > 0) return;
    if (library.threads <= hardware.core.warp) {
      throw InputError("even the smallest block {}", explain_misfit(hardware, footprint));
    }
  }
}

// A sequential core takes a window of all the operands in each iteration, and makes every pass over it in
// SMEM.
ThreadLayout lay_out_in_sequence(Bytes moved, Bytes largest_window, const Hardware& hardware) {
  const Footprint least = whole_core(hardware, kAccumulator * product(hardware.core.warp, kDoubleBuffered));
  if (occupancy(hardware, least).blocks == 0)
    throw InputError("even the smallest block {}", explain_misfit(hardware, least));
  const Bytes window = std::min(largest_window, smem_budget(hardware, 1) / as_double(kDoubleBuffered));
  return {round_up(to_count(moved / window), hardware.cores),
          least.threads,
          least.thread_registers,
          1,
          1,
          1,
          false};
}

}  // namespace

void add_row_work(Compute& compute, RowKind kind, double elements, const Stack& stack) {
  compute.vector += Flops{elements * stack.rows[kind].instructions};
  compute.sfu += Flops{elements * traits_of(kind).sfu};
}

double read_passes(Bytes bytes) {
  constexpr Bytes kSteady{0x1p33};
  return std::max(8.0, std::ceil(kSteady / bytes));
}

Kernel declare_rows(const RowOp& op, const Uses& reads, const Uses& writes, const Hardware& hardware,
                    const Stack& stack, Count resident_blocks, Count thinning) {
  RowLibrary library = stack.rows[op.kind];
  const bool sequential = hardware.core.sequential;
  Bytes moved;
  for (const Uses* uses : {&reads, &writes}) {
    for (const Use& use : *uses) moved += use.bytes;
  }
  moved = std::max(moved, element_size(op.dtype) * product(op.rows, op.cols));
  if (!sequential) shrink_to_fit(library, op, hardware);
  ThreadLayout layout = sequential ? lay_out_in_sequence(moved, stack.window / as_double(thinning), hardware)
                                   : lay_out(op, library, hardware.core);

  Kernel kernel{.name = name_of(op.kind).data()};
  kernel.footprint = {layout.threads, std::min(layout.registers, hardware.core.thread_registers)};
  if (sequential) {
    kernel.buffers = kDoubleBuffered;
    kernel.persistent = kernel.overlaps_epilogue = true;
    kernel.footprint.smem =
        std::min(moved * as_double(kDoubleBuffered) / as_double(layout.blocks), smem_budget(hardware, 1));
  }
  kernel.mapping.resident = resident_blocks;
  const double slots = product(hardware.cores, occupancy_of(kernel, hardware).blocks);
  double resident =
      std::min(1.0, slots / as_double(layout.blocks));  // share of the data that running blocks hold
  if (op.kind == RowKind::read) {
    layout.passes = read_passes(reads.front().bytes);
    layout.iterations = std::ceil(as_double(layout.blocks) * layout.passes / slots);
    layout.blocks = to_count(slots);
    layout.padding = layout.passes;
    // Blocks that loop over the same slice are spread along it, so each finds lines that another has fetched.
    const Bytes sliced = stack.benchmark.read_slice * slots;
    resident = sliced ? std::min(1.0, reads.front().bytes / sliced) : 1;
  }
  if (op.kind == RowKind::combine && !sequential)
    layout.iterations *= std::max(1.0, reads.front().bytes / writes.front().bytes);
  kernel.grid.classes.push_back({layout.blocks, layout.iterations});
  if (!library.flat && !sequential) kernel.stride = stride_of(op.cols, op.dtype);
  // A warp's request fills a cache line once each of its lanes asks for a word.
  constexpr double kWord = 4;
  const Count load_bytes = std::max<Count>(library.load_bytes, bits_of(op.dtype) / 8);
  if (!sequential) kernel.request_share = std::min(1.0, as_double(load_bytes) / kWord);
  if (layout.reduces_across_warps) kernel.block_sync = library.sync;

  for (const Use& use : reads) kernel.stream(use.tensor, Part::loop, false, use.bytes);
  for (const Use& use : writes) kernel.stream(use.tensor, Part::loop, true, use.bytes);
  if (!reads.empty()) {
    Operand& input = kernel.operands.front();
    input.rereads[0] = {input.footprint * (layout.passes - 1), kernel.touched() * resident};
    input.tile *= layout.passes;
    input.requested *= layout.passes;
    if (layout.passes > 1 && op.kind != RowKind::read) input.panel = Panel::block;
  }

  const double per_iteration = product(op.rows, op.cols) * layout.padding / kernel.grid.iterations();
  // A combine's work is on what it reads, which is several rows for each that it writes.
  const double inputs = op.kind == RowKind::combine ? reads.front().bytes / writes.front().bytes : 1;
  add_row_work(kernel.compute[Part::loop], op.kind, per_iteration * inputs, stack);
  for (const RowKind kind : op.fused) add_row_work(kernel.compute[Part::loop], kind, per_iteration, stack);
  if (sequential) {
    for (const Operand& operand : kernel.operands)
      (operand.write ? kernel.compute[Part::loop].smem_writes : kernel.compute[Part::loop].smem_reads) +=
          operand.tile;
  }
  return kernel;
}

Kernel declare_reduction(RowKind kind, Use output, double elements, double split, double in_flight,
                         const Hardware& hardware, const Stack& stack) {
  Kernel kernel = declare_rows({kind, 1, to_count(elements), DType::fp32}, {}, {}, hardware, stack);
  kernel.grid.classes.front().iterations = std::max(1.0, split / in_flight);
  kernel.compute[Part::loop].vector *= std::min(split, in_flight);
  kernel.stream(kPartials, Part::loop, false, kAccumulator * elements * split);
  kernel.stream(output.tensor, Part::epilogue, true, output.bytes);
  return kernel;
}

}  // namespace tilesim
