#include "emulator.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <stdexcept>
#include <utility>

#include "fibers.hpp"
#include "host/errors.hpp"
#include "operators/memory.hpp"

namespace tilesim::probe {
namespace {

constexpr int kLanes = 32;

enum class Stop { kFinished, kBarrier, kShuffle, kLoad, kLoadTransposed, kMmaFp16, kMmaBf16 };

struct Copy {
  void* to;
  const void* from;
  int bytes, group;
};

[[noreturn]] void run_thread();

struct Thread {
  Fiber fiber{run_thread};
  Stop stop = Stop::kFinished;
  // The operands and results of the warp-wide instruction that it waits at.
  uint32_t words[6] = {};
  float floats[4] = {};
  const void* row = nullptr;
  std::vector<Copy> copies;
  int groups = 0;
};

struct Machine {
  Fiber scheduler;
  std::vector<std::unique_ptr<Thread>> threads;
  const std::function<void()>* kernel = nullptr;
  int thread = 0, block = 0, block_threads = 0;
  std::shared_ptr<void> smem;
  const char* fault = nullptr;
};

Machine machine;

Thread& self() { return *machine.threads[machine.thread]; }

// A lane hands over to the next one, and the last lane to the scheduler.
void stop_at(Stop stop) {
  Thread& thread = self();
  thread.stop = stop;
  thread.fiber.switch_to(++machine.thread % kLanes == 0 ? machine.scheduler : self().fiber);
}

void run_thread() {
  while (true) {
    (*machine.kernel)();
    if (!self().copies.empty()) machine.fault = "a thread ended with copies in flight";
    self().groups = 0;
    stop_at(Stop::kFinished);
  }
}

void require_aligned(const void* address) {
  if (reinterpret_cast<uintptr_t>(address) % kChunkBytes != 0)
    machine.fault = "a 16-byte access is misaligned";
}

using Warp = std::array<Thread*, kLanes>;

void shuffle(const Warp& lanes) {
  for (int lane = 0; lane < kLanes; ++lane)
    lanes[lane]->floats[1] = lanes[lane ^ lanes[lane]->words[0]]->floats[0];
}

// Lane l receives elements 2 (l % 4) and the next of row l / 4 of each matrix, or of its transpose.
void load_fragments(const Warp& lanes, bool transpose) {
  for (int matrix = 0; matrix < 4; ++matrix) {
    uint16_t cells[8][8];
    unsigned banks = 0;
    for (int row = 0; row < 8; ++row) {
      const void* const address = lanes[8 * matrix + row]->row;
      std::memcpy(cells[row], address, kChunkBytes);
      banks |= 1U << (reinterpret_cast<uintptr_t>(address) / kChunkBytes % 8);
    }
    if (banks != 0xff) ++launch_log().back().bank_conflicts;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int row = lane / 4, col = lane % 4 * 2;
      const uint32_t low = transpose ? cells[col][row] : cells[row][col];
      const uint32_t high = transpose ? cells[col + 1][row] : cells[row][col + 1];
      lanes[lane]->words[matrix] = low | high << 16;
    }
  }
}

std::vector<float> values_of(Dtype dtype) {
  std::vector<float> values(1 << 16);
  for (uint32_t code = 0; code < values.size(); ++code)
    values[code] = static_cast<float>(decode(dtype, code));
  return values;
}

// The fragment layouts of mma.m16n8k16 in the PTX ISA. Words 0 to 3 are a, and 4 and 5 are b.
void multiply(const Warp& lanes, bool fp16) {
  static const std::vector<float> halves = values_of(Dtype::kFp16), brains = values_of(Dtype::kBf16);
  const float* const value = (fp16 ? halves : brains).data();
  float a[16][16], b[8][16];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int group = lane / 4, pair = lane % 4 * 2;
    for (int word = 0; word < 6; ++word) {
      float* const to =
          word < 4 ? &a[group + word % 2 * 8][pair + word / 2 * 8] : &b[group][pair + word % 2 * 8];
      to[0] = value[lanes[lane]->words[word] & 0xffff];
      to[1] = value[lanes[lane]->words[word] >> 16];
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const float *row = a[lane / 4 + i / 2 * 8], *col = b[lane % 4 * 2 + i % 2];
      float sum = lanes[lane]->floats[i];
      for (int k = 0; k < 16; ++k) sum += row[k] * col[k];
      lanes[lane]->floats[i] = sum;
    }
  }
}

// Runs a warp to its next barrier or its end.
Stop run_warp(int warp) {
  Warp lanes;
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = machine.threads[warp * kLanes + lane].get();
  while (true) {
    machine.thread = warp * kLanes;
    machine.scheduler.switch_to(lanes[0]->fiber);
    const Stop stop = lanes[0]->stop;
    if (std::any_of(lanes.begin(), lanes.end(), [&](const Thread* lane) { return lane->stop != stop; })) {
      machine.fault = "the lanes of a warp parted at a warp-wide instruction";
    }
    if (machine.fault != nullptr || stop == Stop::kFinished || stop == Stop::kBarrier) return stop;
    if (stop == Stop::kShuffle) shuffle(lanes);
    if (stop == Stop::kLoad || stop == Stop::kLoadTransposed)
      load_fragments(lanes, stop == Stop::kLoadTransposed);
    if (stop == Stop::kMmaFp16 || stop == Stop::kMmaBf16) multiply(lanes, stop == Stop::kMmaFp16);
  }
}

void run_block() {
  const int warps = machine.block_threads / kLanes;
  for (int waiting = warps; waiting > 0 && machine.fault == nullptr;) {
    waiting = 0;
    for (int turn = 0; turn < warps && machine.fault == nullptr; ++turn) {
      // Odd blocks run their warps backwards, so that no kernel can rely on an order.
      if (run_warp(machine.block % 2 == 0 ? turn : warps - 1 - turn) == Stop::kBarrier) ++waiting;
    }
    if (machine.fault == nullptr && waiting % warps != 0) machine.fault = "some warps missed a barrier";
  }
}

}  // namespace

std::vector<LaunchRecord>& launch_log() {
  static std::vector<LaunchRecord> log;
  return log;
}

void emulate_grid(const std::function<void()>& kernel, int64_t blocks, int threads, int smem_bytes) {
  if (blocks < 1 || threads < 1 || threads > 1024 || threads % kLanes != 0 || smem_bytes > 99 * 1024) {
    throw std::logic_error("some GPU would refuse this launch");
  }
  launch_log().push_back({blocks, threads, smem_bytes});
  while (std::ssize(machine.threads) < threads) machine.threads.push_back(std::make_unique<Thread>());
  machine.kernel = &kernel;
  machine.block_threads = threads;
  machine.smem = allocate_on_device(smem_bytes);
  for (machine.block = 0; machine.block < blocks && machine.fault == nullptr; ++machine.block) {
    fill_bytes(machine.smem.get(), 0xff, smem_bytes);
    run_block();
  }
  if (machine.fault == nullptr) return;
  machine.threads.clear();  // they are stuck inside the kernel
  throw std::logic_error(std::exchange(machine.fault, nullptr));
}

int thread_index() { return machine.thread; }
int block_index() { return machine.block; }
int block_threads() { return machine.block_threads; }
void* shared_memory() { return machine.smem.get(); }
void sync_block() { stop_at(Stop::kBarrier); }
void commit_copies() { ++self().groups; }

float shuffle_xor(float value, int mask) {
  self().floats[0] = value;
  self().words[0] = mask;
  stop_at(Stop::kShuffle);
  return self().floats[1];
}

void copy_async(void* to, const void* from, int bytes) {
  require_aligned(to);
  require_aligned(from);
  std::memset(to, 0xff, kChunkBytes);
  self().copies.push_back({to, from, bytes, self().groups});
}

void emulate_wait(int pending) {
  std::erase_if(self().copies, [&](const Copy& copy) {
    if (copy.group >= self().groups - pending) return false;
    std::memset(copy.to, 0, kChunkBytes);
    std::memcpy(copy.to, copy.from, copy.bytes);
    return true;
  });
}

void emulate_load_matrices(uint32_t (&out)[4], const void* row, bool transpose) {
  require_aligned(row);
  self().row = row;
  stop_at(transpose ? Stop::kLoadTransposed : Stop::kLoad);
  std::copy_n(self().words, 4, out);
}

void emulate_mma(Dtype dtype, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  Thread& thread = self();
  for (int i = 0; i < 4; ++i) {
    thread.words[i] = a[i];
    thread.floats[i] = c[i];
  }
  thread.words[4] = b0;
  thread.words[5] = b1;
  stop_at(dtype == Dtype::kFp16 ? Stop::kMmaFp16 : Stop::kMmaBf16);
  for (int i = 0; i < 4; ++i) c[i] = thread.floats[i];
}

uint32_t sum_chunk_from_l2(const void* from) {
  require_aligned(from);
  const auto* const words = static_cast<const uint32_t*>(from);
  return words[0] + words[1] + words[2] + words[3];
}

std::shared_ptr<void> allocate_on_device(int64_t bytes) {
  static constexpr std::align_val_t kAlignment{256};
  if (bytes > 1 << 30) throw Skip("it does not fit in device memory");
  return {::operator new(bytes, kAlignment), [](void* memory) { ::operator delete(memory, kAlignment); }};
}

void copy_bytes(void* to, const void* from, int64_t bytes) { std::memcpy(to, from, bytes); }
void fill_bytes(void* to, int value, int64_t bytes) { std::memset(to, value, bytes); }
// An emulated launch has finished when it returns.
void wait_for_device() {}

}  // namespace tilesim::probe
