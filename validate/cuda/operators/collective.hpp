// The buffers of a collective, and what it should leave in them.
#pragma once

#include "host/shape.hpp"
#include "operators/step.hpp"

namespace tilesim::probe {

// One rank's buffers. A row is the part for one rank, or the whole tensor of an all-reduce.
struct RankBuffers {
  Tensor send, receive;
};

// Allocates on the current device.
RankBuffers make_rank_buffers(const Shape& shape);
// Both ends of every row of every rank's result.
std::vector<Expected> expect_collective(Op op, const std::vector<RankBuffers>& ranks);

}  // namespace tilesim::probe
