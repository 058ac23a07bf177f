// What a unit of each kind of work costs one family of kernels, on a device at a given clock.
#pragma once

#include "hw_models/devices/device.hpp"
#include "hw_models/kernel/kernel.hpp"
#include "hw_models/kernel/traffic.hpp"

namespace tilesim {

// A core's units and memories, of which the slowest sets the time of a pipe.
enum class CoreLimit { matrix, vector, sfu, registers, smem };

// Each vector instruction reads two registers and writes one.
inline constexpr Bytes kVectorRegisterBytes{12};

class Rates {
 public:
  Rates(const Kernel& kernel, const Device& device, Hertz clock);

  struct Pipes {
    Seconds matrix;  // runs the products
    Seconds vector;  // and the rest
  };

  // SMEM and registers feed whichever pipe leads the part, and hold it up when they are the slower.
  Pipes pipes(const Compute& work) const {
    const Seconds special = work.sfu * special_;
    Pipes time{work.products * product_,
               max(issue(work), special) + min(issue(work), special) * sfu_exposed_};
    Seconds& leader = work.products ? time.matrix : time.vector;
    leader = max(leader, max(smem(work), registers(work)));
    // The two pipes share issue slots, so part of the shorter one's work lengthens the longer. A sequential
    // core, or a GEMM on the vector unit, has one instruction stream, so a clash holds up both.
    const Seconds exposed = min(time.matrix, time.vector) * exposed_;
    const Seconds shorter = one_stream_ ? exposed : exposed * -1;
    return time.matrix < time.vector ? Pipes{time.matrix + shorter, time.vector + exposed}
                                     : Pipes{time.matrix + exposed, time.vector + shorter};
  }
  CoreLimit matrix_limit(const Compute& work) const;
  CoreLimit vector_limit(const Compute& work) const;

  Seconds port(Bytes bytes) const { return bytes * port_; }
  Seconds shared(std::size_t level, Bytes reads, Bytes writes) const {
    return reads * read_[level] + writes * write_[level];
  }

  // Of a load that waits for each level this often, from the core's port and back.
  Seconds memory_latency(const Reach& wait) const {
    Seconds total = latency_[0];
    for (std::size_t level = 1; level < kMaxSharedLevels; ++level) total += latency_[level] * wait[level];
    return total;
  }

  Seconds added_latency(std::size_t level) const { return latency_[level]; }

  // Little's law: a core has only so many requests open, so a long wait for each caps what it can draw.
  // DMA asks for whole tiles, so only its buffers bound it.
  Seconds in_flight(Bytes requested, Seconds memory_latency) const {
    return sequential_ ? Seconds{} : memory_latency * (requested / in_flight_);
  }

  // Main memory's time, with what keeps a kernel from its sustained bandwidth. The first wave starts together
  // and strides through the channels in step, while later blocks have drifted apart. And hits and misses go
  // through the same slices, so a busy cache holds up the misses.
  Seconds with_conflicts(Seconds memory, double first_wave, Seconds hits) const {
    memory *= 1 + lockstep_loss_ * std::min(1.0, first_wave);
    return memory + min(hits, memory) * blocking_;
  }

  // The first shared level's time is this many times longer, for the way that the kernel strides.
  double crowding() const { return crowding_; }

  // The shared level, if any, that is no faster than the links between dies let it be.
  std::optional<std::size_t> dies_limit() const { return dies_limit_; }

 private:
  using PerFlop = decltype(Seconds{} / Flops{});
  using PerByte = decltype(Seconds{} / Bytes{});

  Seconds issue(const Compute& work) const { return (work.vector + work.bookkeeping) * issue_; }
  Seconds smem(const Compute& work) const { return (work.smem_reads + work.smem_writes) * smem_; }
  Seconds registers(const Compute& work) const {
    return (work.registers + kVectorRegisterBytes * work.vector.value) * registers_;
  }
  void cross_dies(const Hardware& hardware);
  CoreLimit fed(Seconds time, CoreLimit unit, const Compute& work) const;

  PerFlop product_;
  PerFlop issue_;
  PerFlop special_;
  PerByte smem_;
  PerByte registers_;
  PerByte port_;
  PerSharedLevel<PerByte> read_{};
  PerSharedLevel<PerByte> write_{};
  PerSharedLevel<Seconds> latency_{};  // what each level adds to the one before
  Bytes in_flight_;
  double exposed_;
  double sfu_exposed_;
  double lockstep_loss_;
  double blocking_;
  double crowding_;
  bool sequential_;
  bool one_stream_ = false;
  CoreLimit product_unit_;
  std::optional<std::size_t> dies_limit_;
};

}  // namespace tilesim
