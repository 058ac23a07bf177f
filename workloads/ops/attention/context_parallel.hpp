// Attention where several devices each hold a part of every sequence.
#pragma once

#include "workloads/ops/attention/attention.hpp"

namespace tilesim {

// The operator at `position` is attention within one device's part. Adds what it takes to see the other
// parts, and returns the position of the last operator that belongs to it.
std::size_t attend_across(OpGraph& graph, Segment& segment, std::size_t position, const Layout& layout);

}  // namespace tilesim
