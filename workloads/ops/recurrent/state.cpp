#include "workloads/ops/recurrent/state.hpp"

#include "hw_models/kernel/matrix_tile.hpp"

namespace tilesim {

constexpr std::array kStateTypes{DType::fp32, DType::bf16, DType::fp16};

SizedOperator::Key state_dtype_key() {
  return SizedOperator::Key::choice("state_dtype", "format of the state: fp32, bf16 or fp16",
                                    {"fp32", "bf16", "fp16"});
}

DType state_dtype_at(Count size) { return kStateTypes[static_cast<std::size_t>(size - 1)]; }

Count size_of_state_dtype(DType type) {
  const auto* found = std::ranges::find(kStateTypes, type);
  if (found == kStateTypes.end()) throw InputError("state_dtype: a state is not kept in {}", name_of(type));
  return found - kStateTypes.begin() + 1;
}

Count States::columns_in_block(const Hardware& hardware, Count wanted) const {
  const Bytes room = hardware.core.sequential ? smem_budget(hardware, 1) : room_of(hardware).registers;
  return fitting_in(room / 2, kAccumulator * as_double(depth), std::min(wanted, columns));
}

Kernel update_states(const States& states, const RecurrentOperands& operands, double instructions,
                     const Target& target) {
  constexpr Count kElementsOfThread = 128;
  const Hardware& hardware = target.device.hardware;
  const Core& core = hardware.core;
  const Count columns = states.columns_in_block(
      hardware, core.sequential ? states.columns : ceil_div(kElementsOfThread * core.warp, states.depth));
  const double blocks_of_state = as_double(ceil_div(states.columns, columns));
  LoopKernel update({.name = "state_update",
                     .family = Family::state_update,
                     .dtype = states.dtype,
                     .blocks = states.count() * blocks_of_state,
                     .threads = core.warp,
                     .registers = 2 * ceil_div(columns * states.depth, core.warp),
                     .stage = core.sequential ? kAccumulator * product(columns, states.depth) : Bytes{}},
                    target);
  update.compute(Part::loop, instructions * product(columns, states.depth));
  update.read(operands.shared, Part::prologue, operands.sharers * blocks_of_state);
  update.read(operands.gates, Part::prologue, blocks_of_state);
  update.read(operands.own, Part::prologue);
  update.read(operands.old_state);
  update.write(operands.output, Part::epilogue);
  update.write(operands.new_state, Part::epilogue);
  return update.finish({}, states.heads);
}

void carry_state(LoopKernel& walk, const RecurrentOperands& operands) {
  walk.read(operands.old_state, Part::prologue);
  walk.write(operands.new_state, Part::epilogue);
}

}  // namespace tilesim
