// A kernel as a declaration: a grid of blocks, what each occupies, and its program. It holds no timing.
#pragma once

#include <algorithm>

#include "hw_models/kernel/mapping.hpp"
#include "hw_models/kernel/occupancy.hpp"
#include "hw_models/kernel/residency.hpp"
#include "support/small_vector.hpp"

namespace tilesim {

// Data that no cache holds, however recently other data under this name was touched.
inline constexpr TensorId kUnseen = kFirstTemporary - 1;
// Where split blocks leave their partial results.
inline constexpr TensorId kPartials = kFirstTemporary;

// A block runs its prologue, its loop iteration by iteration, then its epilogue.
enum class Part { prologue, loop, epilogue };
constexpr auto names_of(Part /*unused*/) { return names("prologue", "loop", "epilogue"); }

// Bytes that the kernel fetches again, after it has touched `distance` other bytes. With a `spread`, the
// distances lie evenly within that much of it.
struct Reread {
  Bytes bytes;
  Bytes distance;
  Bytes spread = {};
};

// The launch order of a grid that is `slices` separate tilings: band by band, and down each column of a band.
struct Raster {
  Count slices = 0;  // none, if the grid is no such thing
  double rows = 1;   // a mean, where slices differ
  Count cols = 1;
  Count band = 1;
};

// Whose data a block walks through, an iteration at a time: its own, or that of its row or column of the
// raster. Of a `declared` operand only the rereads are known.
enum class Panel { declared, block, row, column };
constexpr auto names_of(Panel /*unused*/) { return names("declared", "block", "row", "column"); }

// One tensor's part in the program. Blocks that run in step share a fetch if a cache has room for it, so
// `requested` may exceed `footprint` and the rereads together.
struct Operand {
  TensorId tensor = 0;
  Part part = Part::loop;
  bool write = false;
  Bytes tile;       // through a core's port, each time the part runs
  Bytes requested;  // of the first shared level, by the whole grid
  Bytes footprint;  // distinct bytes
  std::array<Reread, 2> rereads = {};
  double first_pass = 1;  // share of the kernel by which all of it has been touched
  double last_pass = 1;   // and the same from the end
  double groups = 1;      // groups of cores that fetch each byte, where each has a cache of its own
  Panel panel = Panel::declared;
  Count multicast = 1;  // neighbours that each fetch a part of every tile, for all of them
  Bytes slide = {};     // by which each row of the raster starts further into its panel

  // If every block in step shares its fetches.
  Bytes fetched() const { return footprint + rereads[0].bytes + rereads[1].bytes; }
};

// What one block computes each time a part runs. Padding is included: the units cannot tell it from data.
struct Compute {
  Flops products;
  Flops vector;  // each takes a lane's issue slot, as a multiply-add would
  Flops sfu;
  Flops bookkeeping;  // issue slots that go to loads and addresses, not to arithmetic
  Bytes smem_reads;
  Bytes smem_writes;
  Bytes registers;  // by the products; the vector work's share follows from its count
};

// Blocks that are dispatched one after another. `iterations` is a mean where a class stands for similar
// blocks.
struct BlockClass {
  Count blocks = 0;
  double iterations = 0;
};

// The classes in dispatch order, `repeats` times over.
struct Grid {
  SmallVector<BlockClass, 1> classes;
  Count repeats = 1;

  double blocks() const {
    double total = 0;
    for (const BlockClass& kind : classes) total += product(kind.blocks, repeats);
    return total;
  }
  double iterations() const {
    double total = 0;
    for (const BlockClass& kind : classes) total += product(kind.blocks, repeats) * kind.iterations;
    return total;
  }
};

struct Kernel {
  const char* name = "";
  Family family = Family::rows;
  DType dtype = DType::bf16;  // of the products
  Mapping mapping;
  Footprint footprint;
  Grid grid;
  Raster raster;
  SmallVector<Operand, 5> operands;
  EnumArray<Part, Compute> compute{};
  Flops useful;  // products without padding

  Count buffers = 1;               // iterations whose loads may be in flight or waiting
  bool persistent = false;         // the next block's loads start under this block's end
  bool overlaps_epilogue = false;  // and so do its products
  bool overlaps_vector = false;    // an iteration's vector work runs under the next iteration's products
  Cycles setup;                    // before the first block starts
  Cycles block_sync;               // reductions across the block, before its epilogue
  Cycles load_delay;               // between a tile's arrival and its being fit for the products
  Cycles step_sync;  // in each iteration, for warps to meet or for its last row to cross a systolic array
  Bytes stride;      // the largest power of two that divides the distance between rows that are read together
  double request_share =
      1;                    // of a cache line that one request fills, though it takes the time of a whole one
  double drift = 0;         // iterations by which blocks in step start apart, after the first wave
  double serial_loads = 0;  // dependent round trips to memory before its epilogue can end
  double speed = 1;         // this implementation's share of its family's product rate

  // How often the part runs in the whole grid.
  double runs(Part part) const { return part == Part::loop ? grid.iterations() : grid.blocks(); }

  // Adds an operand that the grid moves exactly once, in equal tiles.
  Operand& stream(TensorId tensor, Part part, bool write, Bytes bytes) {
    Operand& operand = operands.emplace_back();
    operand.tensor = tensor;
    operand.part = part;
    operand.write = write;
    operand.tile = bytes / runs(part);
    operand.requested = operand.footprint = bytes;
    return operand;
  }

  Bytes touched() const {
    Bytes total;
    for (const Operand& operand : operands) {
      const bool in_place = operand.write && std::ranges::any_of(operands, [&](const Operand& other) {
                              return !other.write && other.tensor == operand.tensor && other.footprint;
                            });
      if (!in_place) total += operand.footprint;
    }
    return total;
  }
};

// The launches that carry out one operator: its main kernel, and any that plan for it or finish it.
using Kernels = SmallVector<Kernel, 2>;

// Of rows of this many elements, as `Kernel::stride` counts it.
constexpr Bytes stride_of(Count elements, DType type) {
  return {product(elements & -elements, bits_of(type)) / 8};
}

// The blocks that a core holds: as many as fit, unless the mapping asks for fewer.
Occupancy occupancy_of(const Kernel& kernel, const Hardware& hardware);

// The counts of blocks a core that are worth trying, up to `most`: 1, 2, 3, 4, 6, 8, 12 and so on.
SmallVector<Count, 10> residencies(Count most);

inline constexpr double kMostBlocks = 1e15;
[[noreturn]] void refuse_count(double things);

// Rounds up to a whole number of things, refusing what no grid could hold.
inline Count to_count(double things) {
  constexpr double kRounding = 1e-9;
  if (!(things < kMostBlocks)) refuse_count(things);
  const double least = std::max(1.0, things - kRounding);
  const auto whole = static_cast<Count>(least);
  return as_double(whole) < least ? whole + 1 : whole;
}

constexpr bool is_gemm(Family family) {
  return family == Family::vector_gemm || relative_of(family) == Family::gemm;
}

}  // namespace tilesim
