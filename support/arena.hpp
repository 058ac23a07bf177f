// Memory for one short computation: on the stack while that lasts, and freed all at once.
#pragma once

#include <array>
#include <memory_resource>

namespace tilesim {

template <std::size_t N>
class Arena final : public std::pmr::monotonic_buffer_resource {
 public:
  Arena() : monotonic_buffer_resource(&buffer_, N) {}

 private:
  std::array<std::byte, N> buffer_;
};

}  // namespace tilesim
