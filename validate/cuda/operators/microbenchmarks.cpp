#include "operators/microbenchmarks.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace tilesim::probe {
namespace {

constexpr int kWordsPerChunk = kChunkBytes / 4;
constexpr int kThreadsChecked = 8;

// A step whose threads each leave one exact result.
Step per_thread_step(const char* name, Launch launch, const Tensor& results,
                     const std::function<double(int64_t)>& result_of) {
  const auto expect = [=](Coverage coverage) {
    Expected expected{results, 0, pick(coverage, results.cols(), kThreadsChecked), {}, 0};
    for (const int64_t thread : expected.cols) expected.values.push_back(result_of(thread));
    return std::vector{expected};
  };
  return {name, std::move(launch), expect};
}

Tensor thread_results(Dtype dtype, int cores) {
  return {dtype, 1, cores * kBenchBlocksPerCore * kBenchThreads};
}

}  // namespace

Step read_step(int64_t bytes, int64_t passes, int cores) {
  const Tensor data = Tensor::random(Dtype::kWord, 1, bytes / 4, 1, 1),
               sums = thread_results(Dtype::kWord, cores);
  const int64_t chunks = bytes / kChunkBytes;
  const ReadArgs args{data.data(), chunks, chunks * passes, cores * kBenchBlocksPerCore,
                      sums.data<uint32_t>()};
  const Numbers period = data.read(0, 0, std::min(data.cols(), Tensor::kRandomPeriod));
  const auto sum_of = [=](int64_t thread) {
    uint32_t sum = 0;
    for (int64_t load = thread; load < args.loads; load += sums.cols()) {
      for (int word = 0; word < kWordsPerChunk; ++word) {
        sum += static_cast<uint32_t>(
            period[(load * kWordsPerChunk + word) % data.cols() % Tensor::kRandomPeriod]);
      }
    }
    return sum;
  };
  return per_thread_step(
      "read", [=](Stream stream) { launch_read(args, stream); }, sums, sum_of);
}

Step copy_step(int64_t bytes) {
  const int64_t chunks = bytes / kChunkBytes;
  const Tensor from = Tensor::random(Dtype::kWord, chunks, kWordsPerChunk, 1, 1);
  const Tensor to(Dtype::kWord, chunks, kWordsPerChunk, 1);
  const auto expect = [=](Coverage coverage) {
    std::vector<Expected> rows;
    for (const int64_t row : pick(coverage, chunks, 64))
      rows.push_back(expect_run(to, row, 0, from.read_row(row), 0));
    return rows;
  };
  return {"copy", [=](Stream stream) { launch_copy(from.data(), to.data(), chunks, stream); }, expect};
}

Step smem_read_step(int loads_per_warp, int cores) {
  constexpr int kWords = 2048;
  const Tensor data = Tensor::random(Dtype::kWord, 1, kWords), sums = thread_results(Dtype::kWord, cores);
  const ReadArgs args{data.data(), kWords / kWordsPerChunk, loads_per_warp, cores * kBenchBlocksPerCore,
                      sums.data<uint32_t>()};
  // Lane l receives word l of each 128-byte matrix.
  const auto sum_of = [=, words = data.read_row(0)](int64_t thread) {
    uint32_t sum = 0;
    for (int matrix = 0; matrix < 4 * loads_per_warp; ++matrix) {
      sum += static_cast<uint32_t>(words[(matrix * 32 + thread % 32) % data.cols()]);
    }
    return sum;
  };
  return per_thread_step(
      "smem_read", [=](Stream stream) { launch_smem_read(args, stream); }, sums, sum_of);
}

Step mma_step(int iterations, int cores) {
  const Tensor sums = thread_results(Dtype::kFp32, cores);
  const auto launch = [=](Stream stream) {
    launch_mma_loop(cores * kBenchBlocksPerCore, iterations, sums.data<float>(), stream);
  };
  // An accumulator has four elements, and each MMA adds 16 ones to them.
  const double total = 4.0 * kMmasPerIteration * ((kMmasPerIteration - 1) / 2.0 + 16.0 * iterations);
  return per_thread_step("mma_loop", launch, sums, [=](int64_t) { return total; });
}

Step chase_step(const Chase& chase) {
  const int stride = chase.stride_bytes / 4;
  std::vector<int> order(chase.nodes);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin() + 1, order.end(), std::mt19937());
  Numbers links(int64_t{chase.nodes} * stride);
  for (int i = 0; i < chase.nodes; ++i) links[order[i] * stride] = order[(i + 1) % chase.nodes] * stride;
  const Tensor next(Dtype::kWord, 1, chase.nodes * stride), end(Dtype::kWord, 1, 1);
  next.write(links);

  const auto launch = [=](Stream stream) {
    const ChaseArgs args{next.data<uint32_t>(), chase.nodes * stride, chase.hops, end.data<uint32_t>()};
    (chase.in_smem ? launch_smem_chase : launch_global_chase)(args, stream);
  };
  const int last = order[chase.hops % chase.nodes] * stride;
  return per_thread_step("chase", launch, end, [=](int64_t) { return last; });
}

}  // namespace tilesim::probe
