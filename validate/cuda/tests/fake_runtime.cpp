#include "fake_runtime.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <vector>

#include "gpu/instruments.hpp"

using namespace tilesim::probe;
using Work = std::function<void()>;

struct CUstream_st {};
struct CUevent_st {
  double time_us = 0;
  int pending = 0;
};
struct CUgraph_st {
  std::vector<Work> nodes;
};
struct CUgraphExec_st : CUgraph_st {
  bool uploaded = false;
};

namespace {

constexpr double kHostCallUs = 50, kEventUs = 2, kGraphLaunchUs = 3, kEmptyKernelUs = 1, kFlushUs = 40;

double host_us = 1, device_us = 1;
CUgraph_st* capture = nullptr;
std::deque<Work> queue;
int kernels_queued = 0;

cudaError_t drain(const CUevent_st* until = nullptr) {
  for (; !queue.empty() && (until == nullptr || until->pending > 0); queue.pop_front()) queue.front()();
  kernels_queued = 0;
  host_us = std::max(host_us, device_us);
  return cudaSuccess;
}

// The device cannot start on work before the host has queued it.
cudaError_t enqueue(const Work& work, int kernels = 0) {
  if (capture != nullptr) {
    capture->nodes.push_back(work);
    return cudaSuccess;
  }
  kernels_queued += kernels;
  queue.emplace_back([work, queued_us = host_us += kHostCallUs] {
    fake_runtime().idle_us += std::max(0.0, queued_us - device_us);
    device_us = std::max(device_us, queued_us);
    work();
  });
  return fake_runtime().launches_block ? drain() : cudaSuccess;
}

void queue_kernel(const std::string& name, const Work& work) {
  if (fake_runtime().loaded.insert(name).second) drain();
  enqueue(work, 1);
}

template <class Object>
cudaError_t create(Object** handle, Object object = {}) {
  *handle = new Object(std::move(object));
  ++fake_runtime().open_handles;
  return cudaSuccess;
}

template <class Object>
cudaError_t destroy(Object* handle) {
  delete handle;
  --fake_runtime().open_handles;
  return cudaSuccess;
}

}  // namespace

namespace tilesim::probe {

FakeRuntime& fake_runtime() {
  static FakeRuntime runtime;
  return runtime;
}

void launch_fake_kernel(const std::string& name, const std::function<double()>& microseconds) {
  queue_kernel(name, [=] { device_us += microseconds(); });
}

double fake_seconds() { return device_us / 1e6; }

void launch_empty(Stream) {
  queue_kernel("empty", [] { device_us += kEmptyKernelUs; });
}

void launch_read(const ReadArgs&, Stream) {
  queue_kernel("read", [] {
    device_us += kFlushUs;
    ++fake_runtime().flushes;
  });
}

// The queue runs only when the host waits for it, so a gate that is closed then would never have opened.
void launch_gate(volatile GateFlags* flags, Stream) {
  queue_kernel("gate", [flags, closed = flags->open == 0] {
    if (flags->open == 0) flags->timed_out = 1;
    if (!closed) return;
    device_us = std::max(device_us, host_us);
    fake_runtime().deepest_queue = std::max(fake_runtime().deepest_queue, kernels_queued);
  });
}

void launch_stamp(ClockStamp* slots, int, Stream) {
  queue_kernel("stamp", [=] {
    slots[7] = {std::llround(device_us * kFakeClockMhz), std::llround(device_us * 1000)};
  });
}

}  // namespace tilesim::probe

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "a pretend error"; }
cudaError_t cudaDeviceSynchronize() {
  return capture != nullptr ? cudaErrorStreamCaptureUnsupported : drain();
}
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaDeviceSynchronize(); }

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  *memory = std::malloc(bytes);
  ++fake_runtime().open_handles;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  drain();
  std::free(memory);
  --fake_runtime().open_handles;
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) { return cudaMalloc(memory, bytes); }
cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return enqueue([=] { std::memset(to, value, bytes); });
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t) {
  return cudaMemset(to, value, bytes);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return create(stream); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }
cudaError_t cudaEventCreate(cudaEvent_t* event) { return create(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  ++event->pending;
  return enqueue([=] {
    event->time_us = device_us += kEventUs;
    --event->pending;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return drain(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  *milliseconds = static_cast<float>((stop->time_us - start->time_us) / 1000);
  return start->pending + stop->pending == 0 ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  return capture != nullptr ? cudaErrorIllegalState : create(&capture);
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = capture;
  capture = nullptr;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long) {
  return create(executable, {*graph});
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t) {
  if (!executable->uploaded) drain();
  executable->uploaded = true;
  const auto run = [nodes = executable->nodes] {
    device_us += kGraphLaunchUs;
    for (const Work& node : nodes) node();
  };
  return enqueue(run, static_cast<int>(executable->nodes.size()));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return destroy(executable); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
