// One block's program in seconds of each resource, at a given clock. Every level of detail starts from this.
#pragma once

#include <functional>

#include "hw_models/kernel/mesh.hpp"
#include "hw_models/kernel/pipeline.hpp"
#include "hw_models/kernel/rates.hpp"

namespace tilesim {

// The time for which something keeps each resource busy, if it has that resource to itself.
struct Demand {
  Seconds port;
  Seconds matrix;  // the pipe that runs products, with the SMEM and registers that feed it
  Seconds vector;  // and the one that runs the rest
  PerSharedLevel<Seconds> shared{};

  // Written out member by member, so that the compiler keeps a sum of several in registers.
  template <class Combine>
  [[gnu::always_inline]] static Demand zip(const Demand& a, const Demand& b, Combine combine) {
    static_assert(kMaxSharedLevels == 4);
    return {combine(a.port, b.port),
            combine(a.matrix, b.matrix),
            combine(a.vector, b.vector),
            {combine(a.shared[0], b.shared[0]), combine(a.shared[1], b.shared[1]),
             combine(a.shared[2], b.shared[2]), combine(a.shared[3], b.shared[3])}};
  }
  friend Demand operator+(const Demand& a, const Demand& b) { return zip(a, b, std::plus{}); }
  friend Demand operator-(const Demand& a, const Demand& b) { return zip(a, b, std::minus{}); }
  friend Demand operator*(const Demand& a, double factor) {
    return zip(a, a, [factor](Seconds time, Seconds /*same*/) { return time * factor; });
  }

  Demand transfer() const { return {port, {}, {}, shared}; }
  Demand compute() const { return {{}, matrix, vector}; }
  // How long the transfer takes while `sharers` cores are doing the same.
  Seconds transfer_time(double sharers) const {
    return max(port, max(max(shared[0], shared[1]), max(shared[2], shared[3])) * sharers);
  }
  Seconds busiest(double sharers) const { return max(max(matrix, vector), transfer_time(sharers)); }
};

struct BlockCost {
  Demand prologue;
  Demand iteration;
  Demand epilogue;
  Seconds idle_latency;  // of a load, before the memory's queues have filled
  Seconds load_latency;
  Seconds wait_scale;  // what each request ahead of it in those queues adds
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
  Hertz clock;
  Seconds port_alone;    // an iteration's time in the port, if bytes in flight never held it up
  Seconds far_latency;   // of `idle_latency`, what the levels behind the first add
  double conflicts = 1;  // main memory's time, over that at its sustained bandwidth
  // The first shared level's time is that of the mesh's busiest link, where that is the longer.
  MeshShape mesh = {};
  double link_time = 0;  // that the same bytes would take on one link, over that time
  bool mesh_limits = false;
  std::optional<std::size_t> dies_limit = {};  // the level whose time is that of the links between dies

  [[gnu::always_inline]] Demand demand(double blocks, double iterations) const {
    return (prologue + epilogue) * blocks + iteration * iterations;
  }

  // For blocks of `steps` iterations, while `sharers` cores draw on the shared levels.
  Pipeline pipeline(double iterations, double sharers) const;
  Seconds last_iteration() const { return step_latency + iteration.matrix + iteration.vector; }
};

// How many blocks run at once.
struct BlockSlots {
  Count cores = 0;
  Count per_core = 0;

  double all() const { return product(cores, per_core); }
};

// Those that whole clusters fill.
inline Count cores_in_clusters(const Hardware& hardware, Count cluster) {
  return cluster <= 1 ? hardware.cores : hardware.cores - hardware.cores % std::min(cluster, hardware.cores);
}

BlockSlots slots_of(const Kernel& kernel, const Hardware& hardware);

// As if main memory's queues were empty.
BlockCost cost_unqueued(const Kernel& kernel, const KernelTraffic& traffic, BlockSlots slots,
                        const Device& device, Hertz clock);

}  // namespace tilesim
