// Turns CUDA runtime statuses into exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "host/errors.hpp"

namespace tilesim::probe {

// Throws Skip for errors that leave the context usable and concern one row, else std::runtime_error.
void check_cuda(cudaError_t status, const char* call);

// For destructors, which must not throw: says on standard error that `call` failed.
void report_cleanup(bool succeeded, const char* call) noexcept;

// Owns a handle of CUDA or of a library. All of them report success as 0.
template <class Handle, auto kDestroy>
struct Destroyer {
  using pointer = Handle;
  void operator()(Handle handle) const { report_cleanup(kDestroy(handle) == 0, "releasing a GPU resource"); }
};

template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<void, Destroyer<Handle, kDestroy>>;

}  // namespace tilesim::probe

#define PROBE_CUDA(call) ::tilesim::probe::check_cuda((call), #call)
