#include "workloads/ops/interface/loop_kernel.hpp"

#include "hw_models/kernel/matrix_tile.hpp"
#include "hw_models/kernel/sequential.hpp"

namespace tilesim {

LoopKernel::LoopKernel(const Loop& loop, const Target& target)
    : target_(target),
      hardware_(target.device.hardware),
      pieces_(1),
      kernel_{.name = loop.name, .family = loop.family, .dtype = loop.dtype, .block_sync = loop.block_sync} {
  const Core& core = hardware_.core;
  const Bytes budget = smem_budget(hardware_, 1);
  const Bytes room = budget - loop.held;
  if (room <= Bytes{})
    throw InputError("{} {}", loop.name, explain_misfit(hardware_, {1, 1, loop.held + loop.stage}));
  pieces_ = std::max(1.0, std::ceil(loop.stage / room));
  const Bytes stage = loop.stage / pieces_;
  const Count stages = core.sequential ? kDoubleBuffered : loop.stages;
  kernel_.buffers = stage ? std::clamp<Count>(static_cast<Count>(room / stage), 1, stages) : stages;
  const Bytes smem = std::min(budget, loop.held + stage * as_double(kernel_.buffers));
  if (core.sequential) {
    kernel_.footprint = whole_core(hardware_, smem);
  } else {
    kernel_.footprint = {std::min(loop.threads, core.threads),
                         std::min(loop.registers, core.thread_registers), smem};
    // A compiler spills what a smaller register file cannot hold.
    while (kernel_.footprint.thread_registers > 1 && occupancy(hardware_, kernel_.footprint).blocks == 0)
      kernel_.footprint.thread_registers /= 2;
  }
  kernel_.grid.classes = {{to_count(loop.blocks), loop.steps * pieces_}};
  kernel_.persistent = kernel_.overlaps_vector = core.sequential || (loop.specialised && core.copy_engine);
  kernel_.overlaps_epilogue = core.sequential;
  kernel_.step_sync = loop.step_sync / pieces_;
}

LoopKernel& LoopKernel::multiply(Count rows, Count cols, Count depth, Count cluster) {
  const DType type = kernel_.dtype;
  const IssuedTile tile = issue_tile(hardware_, type, rows * cluster, cols, true);
  const Flops products{2 * tile.area() / as_double(cluster) *
                       as_double(round_up(depth, instruction_depth(hardware_, type))) / pieces_};
  const Bytes operands = element_size(type) * product(rows + cols / cluster, depth) / pieces_;
  Compute& step = kernel_.compute[Part::loop];
  step.products += products;
  step.smem_reads += operands;
  step.registers += product_register_bytes(hardware_, type, products, operands);
  kernel_.step_sync += array_fill(hardware_, type);
  kernel_.speed = instruction_share(hardware_, type);
  kernel_.mapping.cluster = cluster > 1 ? cluster : 0;
  return *this;
}

LoopKernel& LoopKernel::compute(Part part, double instructions, double sfu) {
  const double runs = part == Part::loop ? pieces_ : 1;
  kernel_.compute[part].vector += Flops{instructions / runs};
  kernel_.compute[part].sfu += Flops{sfu / runs};
  return *this;
}

Operand& LoopKernel::read(const Use& use, Part part, double readers) {
  Operand& operand = kernel_.stream(use.tensor, part, false, use.bytes);
  operand.tile *= readers;
  operand.requested *= readers;
  return operand;
}

double LoopKernel::running() const {
  const Count resident = kernel_.persistent ? 1 : occupancy(hardware_, kernel_.footprint).blocks;
  return std::min(kernel_.grid.blocks(), product(hardware_.cores, resident));
}

Kernel LoopKernel::finish(Flops useful, Count alike) {
  kernel_.useful = useful;
  if (hardware_.core.sequential) merge_blocks(kernel_, alike, target_.stack.window, hardware_);
  return std::move(kernel_);
}

Count fitting_in(Bytes room, Bytes each, Count wanted) {
  while (wanted > 1 && each * as_double(wanted) > room) wanted = ceil_div(wanted, 2);
  return wanted;
}

}  // namespace tilesim
