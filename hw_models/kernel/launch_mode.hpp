// How kernels get to the device.
#pragma once

#include "support/names.hpp"

namespace tilesim {

// Replayed from a CUDA graph, launched one by one by the host, or counted for their time on the device alone.
enum class LaunchMode { graph, eager, kernel };
constexpr auto names_of(LaunchMode /*unused*/) { return names("graph", "eager", "kernel"); }

}  // namespace tilesim
