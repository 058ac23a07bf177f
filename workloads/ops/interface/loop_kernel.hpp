// Declares a kernel whose equal blocks each walk through some tiles, on any kind of core.
#pragma once

#include "workloads/ops/interface/op_type.hpp"

namespace tilesim {

struct Loop {
  const char* name;
  Family family;
  DType dtype;
  double blocks;
  double steps = 1;  // of a block
  Count threads = 128;
  Count registers = 64;
  Bytes held = {};           // in SMEM, for as long as the block runs
  Bytes stage = {};          // in SMEM, for each step's loads
  Count stages = 1;          // as many as fit
  bool specialised = false;  // persistent, with its vector work under its products, if the device can
  Cycles step_sync = {};
  Cycles block_sync = {};
};

// A step whose tiles do not fit in SMEM is taken in pieces.
class LoopKernel {
 public:
  LoopKernel(const Loop& loop, const Target& target);

  // What a block does in each step. `cluster` blocks issue the product together, and share its columns.
  LoopKernel& multiply(Count rows, Count cols, Count depth, Count cluster = 1);
  LoopKernel& compute(Part part, double instructions, double sfu = 0);

  // `readers` blocks that run together each ask for every byte.
  Operand& read(const Use& use, Part part = Part::loop, double readers = 1);
  void write(const Use& use, Part part = Part::loop) { kernel_.stream(use.tensor, part, true, use.bytes); }

  // Of the grid, the blocks that run at once.
  double running() const;
  // A sequential core may take several of `alike` neighbouring blocks at once.
  Kernel finish(Flops useful = {}, Count alike = 1);

 private:
  const Target& target_;
  const Hardware& hardware_;
  double pieces_;
  Kernel kernel_;
};

// The most of `wanted`, by halves, that fit in `room` at `each`.
Count fitting_in(Bytes room, Bytes each, Count wanted);

}  // namespace tilesim
