// Statuses and memory, on the CUDA runtime.
#include <cstdio>
#include <string>

#include "gpu/status.hpp"
#include "operators/memory.hpp"

namespace tilesim::probe {

void check_cuda(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  // The runtime remembers the error, and a library would take it for its own.
  static_cast<void>(cudaGetLastError());
  if (status == cudaErrorMemoryAllocation) throw Skip("it does not fit in device memory");
  const std::string text = call, message = text.substr(0, text.find('(')) + ": " + cudaGetErrorString(status);
  if (status == cudaErrorLaunchOutOfResources || status == cudaErrorNoKernelImageForDevice ||
      status == cudaErrorStreamCaptureInvalidated) {
    throw Skip(message);
  }
  throw std::runtime_error(message);
}

void report_cleanup(bool succeeded, const char* call) noexcept {
  // After a fault every release fails, and saying so once is enough.
  static bool reported = false;
  if (succeeded || reported) return;
  reported = true;
  std::fprintf(stderr, "tilesim-probe: warning: %s failed\n", call);
}

std::shared_ptr<void> allocate_on_device(int64_t bytes) {
  void* memory = nullptr;
  PROBE_CUDA(cudaMalloc(&memory, bytes));
  return {memory, Destroyer<void*, cudaFree>{}};
}

// The default stream does not order itself with ours, and both calls may return before they finish.
void copy_bytes(void* to, const void* from, int64_t bytes) {
  PROBE_CUDA(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  wait_for_device();
}

void fill_bytes(void* to, int value, int64_t bytes) {
  PROBE_CUDA(cudaMemset(to, value, bytes));
  wait_for_device();
}

void wait_for_device() { PROBE_CUDA(cudaDeviceSynchronize()); }

}  // namespace tilesim::probe
