// Microbenchmarks of one SM's rates: operands out of SMEM, and warp-level MMAs.
#include "kernels/chunks.cuh"

namespace tilesim::probe {
namespace {

PROBE_KERNEL(kBenchThreads)
void smem_read_kernel(ReadArgs args) {
  auto* const smem = static_cast<Chunk*>(shared_memory());
  const int chunks = static_cast<int>(args.chunks), loads = static_cast<int>(args.loads);
  for (int at = thread_index(); at < chunks; at += kBenchThreads)
    smem[at] = static_cast<const Chunk*>(args.data)[at];
  sync_block();
  uint32_t sum = 0;
  for (int load = 0; load < loads; ++load) {
    uint32_t words[4];
    load_matrices<false>(words, smem + ((load * kWarp + lane_index()) & (chunks - 1)));
    sum += words[0] + words[1] + words[2] + words[3];
  }
  args.sums[grid_thread()] = sum;
}

PROBE_KERNEL(kBenchThreads)
void mma_loop_kernel(int iterations, float operand, float* sums) {
  const uint32_t pair = pack<Dtype::kFp16>(operand, operand), a[4] = {pair, pair, pair, pair};
  // Independent accumulators hide the MMA's latency. They start unequal so that none can be merged.
  float acc[kMmasPerIteration][4];
  PROBE_UNROLL
  for (int i = 0; i < 4 * kMmasPerIteration; ++i) acc[i / 4][i % 4] = static_cast<float>(i / 4);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    PROBE_UNROLL
    for (int j = 0; j < kMmasPerIteration; ++j) mma<Dtype::kFp16>(acc[j], a, pair, pair);
  }
  float sum = 0;
  PROBE_UNROLL
  for (int i = 0; i < 4 * kMmasPerIteration; ++i) sum += acc[i / 4][i % 4];
  sums[grid_thread()] = sum;
}

}  // namespace

void launch_smem_read(const ReadArgs& args, Stream stream) {
  launch(smem_read_kernel, args.blocks, kBenchThreads, static_cast<int>(args.chunks) * kChunkBytes, stream,
         args);
}

void launch_mma_loop(int blocks, int iterations, float* sums, Stream stream) {
  launch(mma_loop_kernel, blocks, kBenchThreads, 0, stream, iterations, 1.0F, sums);
}

}  // namespace tilesim::probe
