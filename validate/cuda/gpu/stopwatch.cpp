#include "gpu/stopwatch.hpp"

#include <atomic>

#include "operators/memory.hpp"

namespace tilesim::probe {
namespace {

// The slots before the work, then the slots after it.
constexpr size_t kStampBytes = sizeof(ClockStamp) * 2 * kStampSlots;

cudaEvent_t new_event() {
  cudaEvent_t event = nullptr;
  PROBE_CUDA(cudaEventCreate(&event));
  return event;
}

}  // namespace

Gate::Gate() {
  void* memory = nullptr;
  // With unified addressing, every device reaches this at the host's own address.
  PROBE_CUDA(cudaHostAlloc(&memory, sizeof(GateFlags), cudaHostAllocMapped | cudaHostAllocPortable));
  memory_.reset(memory);
  flags()->open = 1;
  flags()->timed_out = 0;
}

void Gate::while_closed(const std::function<void()>& queue) {
  const auto set_open = [this](int open) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    flags()->open = open;
    std::atomic_thread_fence(std::memory_order_seq_cst);
  };
  flags()->timed_out = 0;
  set_open(0);
  try {
    queue();
  } catch (...) {
    set_open(1);
    throw;
  }
  set_open(1);
}

Stopwatch::Stopwatch(Gate& gate, int cores)
    : gate_(&gate),
      cores_(cores),
      start_(new_event()),
      stop_(new_event()),
      stamps_(allocate_on_device(kStampBytes)) {
  cudaStream_t created = nullptr;
  PROBE_CUDA(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking));
  stream_.reset(created);
  hold();
  start();
  stop();
  read();
}

// The first stamp comes before the gate. After it, every sample would start on a tick of the timer, and
// their mean could not resolve less than one.
void Stopwatch::hold() {
  PROBE_CUDA(cudaMemsetAsync(stamps(), 0, kStampBytes, stream()));
  launch_stamp(stamps(), cores_, stream());
  gate_->hold(stream());
}

void Stopwatch::start() { PROBE_CUDA(cudaEventRecord(start_.get(), stream())); }

void Stopwatch::stop() {
  PROBE_CUDA(cudaEventRecord(stop_.get(), stream()));
  launch_stamp(stamps() + kStampSlots, cores_, stream());
}

Sample Stopwatch::read() {
  PROBE_CUDA(cudaStreamSynchronize(stream()));
  float milliseconds = 0;
  PROBE_CUDA(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
  ClockStamp slots[2][kStampSlots];
  copy_bytes(slots, stamps(), kStampBytes);
  Sample sample{1000.0 * milliseconds, 0};
  for (int core = 0; core < kStampSlots && sample.clock_mhz == 0; ++core) {
    const ClockStamp before = slots[0][core], after = slots[1][core];
    if (before.nanoseconds == 0 || after.nanoseconds <= before.nanoseconds) continue;
    sample.clock_mhz = 1000.0 * static_cast<double>(after.cycles - before.cycles) /
                       static_cast<double>(after.nanoseconds - before.nanoseconds);
  }
  return sample;
}

}  // namespace tilesim::probe
