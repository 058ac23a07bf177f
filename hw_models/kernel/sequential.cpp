#include "hw_models/kernel/sequential.hpp"

namespace tilesim {

Footprint whole_core(const Hardware& hardware, Bytes smem) {
  constexpr Count kWorkingRegisters = 8;
  return {hardware.core.warp, kWorkingRegisters, smem};
}

void merge_blocks(Kernel& kernel, Count alike, Bytes window, const Hardware& hardware) {
  constexpr Count kFewestBlocks = 8;  // on a core, or little of the work would run under a load
  Bytes iteration;
  for (const Operand& operand : kernel.operands) iteration += operand.tile;
  const double most =
      std::min({as_double(alike), window / iteration, smem_budget(hardware, 1) / kernel.footprint.smem,
                kernel.grid.blocks() / product(hardware.cores, kFewestBlocks)});
  auto merged = static_cast<Count>(most);
  while (merged > 1 && alike % merged != 0) --merged;
  if (merged <= 1) return;

  if (kernel.grid.repeats % merged == 0) {
    kernel.grid.repeats /= merged;
  } else {
    for (BlockClass& kind : kernel.grid.classes) kind.blocks /= merged;
  }
  const double factor = as_double(merged);
  kernel.footprint.smem *= factor;
  for (Operand& operand : kernel.operands) operand.tile *= factor;
  for (Compute& work : kernel.compute) {
    for (Flops* flops : {&work.products, &work.vector, &work.sfu, &work.bookkeeping}) *flops *= factor;
    for (Bytes* bytes : {&work.smem_reads, &work.smem_writes, &work.registers}) *bytes *= factor;
  }
}

}  // namespace tilesim
