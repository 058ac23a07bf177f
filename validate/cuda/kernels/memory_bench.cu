// Microbenchmarks of memory bandwidth, memory latency and launch cost.
#include "kernels/chunks.cuh"

namespace tilesim::probe {
namespace {

// Little's law: HBM is saturated only with many loads in flight per thread.
constexpr int kLoadsInFlight = 8;

PROBE_KERNEL(kBenchThreads)
void read_kernel(ReadArgs args) {
  const int64_t threads = int64_t{args.blocks} * kBenchThreads, stride = threads % args.chunks;
  int64_t at = grid_thread() % args.chunks, left = ceil_div(args.loads - grid_thread(), threads);
  const auto load_next = [&] {
    const uint32_t words = sum_chunk_from_l2(static_cast<const Chunk*>(args.data) + at);
    at += stride;
    if (at >= args.chunks) at -= args.chunks;
    return words;
  };
  uint32_t sum = 0;
  for (; left >= kLoadsInFlight; left -= kLoadsInFlight) {
    PROBE_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i) sum += load_next();
  }
  for (; left > 0; --left) sum += load_next();
  args.sums[grid_thread()] = sum;
}

PROBE_KERNEL(kBenchThreads)
void copy_kernel(const Chunk* from, Chunk* to, int64_t chunks) {
  if (grid_thread() < chunks) to[grid_thread()] = from[grid_thread()];
}

PROBE_KERNEL(kWarp)
void global_chase_kernel(ChaseArgs args) {
  if (thread_index() != 0) return;
  uint32_t at = 0;
  for (int hop = 0; hop < args.hops; ++hop) at = load_from_l2(args.next + at);
  *args.end = at;
}

PROBE_KERNEL(kBenchThreads)
void smem_chase_kernel(ChaseArgs args) {
  // Links are byte offsets here, so that no arithmetic lies between two loads.
  auto* const links = static_cast<uint32_t*>(shared_memory());
  for (int word = thread_index(); word < args.words; word += kBenchThreads) links[word] = args.next[word] * 4;
  sync_block();
  if (thread_index() != 0) return;
  uint32_t at = 0;
  for (int hop = 0; hop < args.hops; ++hop) {
    at = *reinterpret_cast<const uint32_t*>(static_cast<const char*>(shared_memory()) + at);
  }
  *args.end = at / 4;
}

PROBE_KERNEL(kWarp)
void empty_kernel() {}

}  // namespace

void launch_read(const ReadArgs& args, Stream stream) {
  launch(read_kernel, args.blocks, kBenchThreads, 0, stream, args);
}

void launch_copy(const void* from, void* to, int64_t chunks, Stream stream) {
  launch(copy_kernel, ceil_div(chunks, kBenchThreads), kBenchThreads, 0, stream,
         static_cast<const Chunk*>(from), static_cast<Chunk*>(to), chunks);
}

void launch_global_chase(const ChaseArgs& args, Stream stream) {
  launch(global_chase_kernel, 1, kWarp, 0, stream, args);
}

void launch_smem_chase(const ChaseArgs& args, Stream stream) {
  launch(smem_chase_kernel, 1, kBenchThreads, args.words * 4, stream, args);
}

void launch_empty(Stream stream) { launch(empty_kernel, 1, kWarp, 0, stream); }

}  // namespace tilesim::probe
