// One block's program in seconds of each resource, at a given clock. Every level of detail starts from this.
#pragma once

#include <limits>

#include "hw_models/device.hpp"
#include "workloads/kernels/kernel.hpp"
#include "workloads/lowering/traffic.hpp"

namespace tilesim {

// The time for which something keeps each resource busy, if it has that resource to itself.
struct Demand {
  Seconds port;
  Seconds matrix;  // the pipe that runs products, with the SMEM and registers that feed it
  Seconds vector;  // and the one that runs the rest
  PerSharedLevel<Seconds> shared{};

  friend Demand operator+(Demand a, const Demand& b) {
    a.port += b.port;
    a.matrix += b.matrix;
    a.vector += b.vector;
    for (std::size_t level = 0; level < kMaxSharedLevels; ++level) a.shared[level] += b.shared[level];
    return a;
  }
  friend Demand operator*(Demand d, double factor) {
    for (Seconds* time : {&d.port, &d.matrix, &d.vector}) *time *= factor;
    for (Seconds& time : d.shared) time *= factor;
    return d;
  }
  friend Demand operator-(const Demand& a, const Demand& b) { return a + b * -1; }

  Demand transfer() const { return {port, {}, {}, shared}; }
  Demand compute() const { return {{}, matrix, vector}; }
  // How long the transfer takes while `sharers` cores are doing the same.
  Seconds transfer_time(double sharers) const { return std::max(port, std::ranges::max(shared) * sharers); }
  Seconds busiest(double sharers) const { return std::max({matrix, vector, transfer_time(sharers)}); }
};

// A core's units and memories, of which the slowest sets the time of a pipe.
enum class CoreLimit { matrix, vector, sfu, registers, smem };

struct BlockCost {
  Demand prologue;
  Demand step;
  Demand epilogue;
  Seconds idle_latency;  // of a load, before the memory's queues have filled
  Seconds load_latency;
  Seconds step_latency;
  Seconds epilogue_latency;
  Seconds handoff_latency;
  Seconds kernel_latency;
  double buffers = 1;
  bool persistent = false;
  bool overlaps_epilogue = false;
  bool overlaps_vector = false;
  CoreLimit matrix_limit = CoreLimit::matrix;
  CoreLimit vector_limit = CoreLimit::vector;

  Demand demand(double blocks, double steps) const { return (prologue + epilogue) * blocks + step * steps; }

  // A lane is a place for one block on a core. It runs `blocks` blocks of `steps` steps in all, and takes
  // this long if no other lane of its core is in the way: its first load, the rest, and its last step and
  // epilogue.
  Seconds head(double sharers) const;
  Seconds body(double blocks, double steps, double sharers) const;
  Seconds tail(double sharers) const;
  // From the end of one block to the end of the next, in the middle of a lane.
  Seconds period(double steps, double sharers) const;

  Seconds last_step() const { return step_latency + step.matrix + step.vector; }
};

// How many blocks run at once.
struct Lanes {
  Count cores = 0;
  Count per_core = 0;
};

Lanes lanes_of(const Kernel& kernel, const Hardware& hardware);

BlockCost cost_block(const Kernel& kernel, const KernelTraffic& traffic, const Device& device, Hertz clock);

// A closed form for the grid's time, as if its blocks were alike. It ranks mappings; the engine times them.
Seconds estimate(const BlockCost& cost, const Grid& grid, Lanes lanes);

// The same where a last, partial wave runs by itself after the full ones. 0 if there is only one wave.
Seconds estimate_ragged(const BlockCost& cost, const Grid& grid, Lanes lanes);

inline constexpr Seconds kNever{std::numeric_limits<double>::infinity()};

// The longer of the two for a kernel; or kNever if the first already reaches `limit`.
Seconds estimate(const Kernel& kernel, const KernelTraffic& traffic, const Device& device, Seconds limit);

// Each vector instruction reads two registers and writes one.
inline constexpr Bytes kVectorRegisterBytes{12};

}  // namespace tilesim
