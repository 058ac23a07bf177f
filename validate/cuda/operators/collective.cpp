#include "operators/collective.hpp"

#include <algorithm>

namespace tilesim::probe {
namespace {

constexpr int64_t kElementsChecked = 1024;

}  // namespace

RankBuffers make_rank_buffers(const Shape& shape) {
  const int parts = shape.op == Op::kAllReduce ? 1 : shape.devices;
  const int64_t part = shape.bytes / bytes_of(shape.dtype) / parts;
  return {Tensor::random(shape.dtype, shape.op == Op::kAllGather ? 1 : parts, part, 1, 1),
          Tensor(shape.dtype, shape.op == Op::kReduceScatter ? 1 : parts, part, 1)};
}

std::vector<Expected> expect_collective(Op op, const std::vector<RankBuffers>& ranks) {
  const int64_t part = ranks.front().receive.cols(), count = std::min(part, kElementsChecked);
  std::vector<Expected> runs;
  for (int64_t rank = 0; rank < std::ssize(ranks); ++rank) {
    const Tensor& result = ranks[rank].receive;
    const int64_t sent_row = op == Op::kReduceScatter || op == Op::kAllToAll ? rank : 0;
    for (const int64_t first : {int64_t{0}, part - count}) {
      if (op == Op::kAllGather || op == Op::kAllToAll) {
        for (int64_t peer = 0; peer < std::ssize(ranks); ++peer) {
          runs.push_back(expect_run(result, peer, first, ranks[peer].send.read(sent_row, first, count), 0));
        }
        continue;
      }
      Numbers sums(count);
      for (const RankBuffers& peer : ranks) {
        const Numbers sent = peer.send.read(sent_row, first, count);
        std::transform(sums.begin(), sums.end(), sent.begin(), sums.begin(), std::plus<>());
      }
      // A ring rounds at every hop.
      runs.push_back(expect_run(result, 0, first, sums, 2 * tolerance_of(result.dtype())));
    }
  }
  return runs;
}

}  // namespace tilesim::probe
