// Device memory. gpu/runtime.cpp defines these with CUDA, and the tests define them with the heap.
#pragma once

#include <cstdint>
#include <memory>

namespace tilesim::probe {

// Aligned to 256 bytes. Throws Skip if the device has no room.
std::shared_ptr<void> allocate_on_device(int64_t bytes);
// Either side may be host or device memory. Both calls have finished when they return.
void copy_bytes(void* to, const void* from, int64_t bytes);
void fill_bytes(void* to, int value, int64_t bytes);
void wait_for_device();

}  // namespace tilesim::probe
