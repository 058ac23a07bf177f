#include "gpu/stopwatch.hpp"

#include <atomic>

#include "operators/memory.hpp"

namespace tilesim::probe {
namespace {

// The slots before the work, then the slots after it.
constexpr size_t kStampBytes = sizeof(ClockStamp) * 2 * kStampSlots;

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

Event::Event() {
  cudaEvent_t created = nullptr;
  PROBE_CUDA(cudaEventCreate(&created));
  event_.reset(created);
}

void Event::record(Stream stream) const { PROBE_CUDA(cudaEventRecord(event_.get(), stream)); }

double Event::microseconds_since(const Event& earlier) const {
  PROBE_CUDA(cudaEventSynchronize(event_.get()));
  float milliseconds = 0;
  PROBE_CUDA(cudaEventElapsedTime(&milliseconds, earlier.event_.get(), event_.get()));
  return 1000.0 * milliseconds;
}

Stopwatch::Stopwatch(Gate& gate, int cores)
    : gate_(&gate), cores_(cores), stamps_(allocate_on_device(kStampBytes)) {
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
  stamp_start();
  gate_->hold(stream());
}

void Stopwatch::start() { start_.record(stream()); }

void Stopwatch::stop() {
  stop_.record(stream());
  stamp_stop();
}

Sample Stopwatch::read() { return {stop_.microseconds_since(start_), clock_mhz()}; }

void Stopwatch::stamp_start() {
  PROBE_CUDA(cudaMemsetAsync(stamps(), 0, kStampBytes, stream()));
  launch_stamp(stamps(), cores_, stream());
}

void Stopwatch::stamp_stop() { launch_stamp(stamps() + kStampSlots, cores_, stream()); }

double Stopwatch::clock_mhz() {
  PROBE_CUDA(cudaStreamSynchronize(stream()));
  ClockStamp slots[2][kStampSlots];
  copy_bytes(slots, stamps(), kStampBytes);
  for (int core = 0; core < kStampSlots; ++core) {
    const ClockStamp before = slots[0][core], after = slots[1][core];
    if (before.nanoseconds == 0 || after.nanoseconds <= before.nanoseconds) continue;
    return 1000.0 * static_cast<double>(after.cycles - before.cycles) /
           static_cast<double>(after.nanoseconds - before.nanoseconds);
  }
  return 0;
}

}  // namespace tilesim::probe
