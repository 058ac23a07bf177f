// The kernels' tests are worth only as much as the emulator's strictness and its fragment layouts.
#include "emulator.hpp"

#include <array>

#include "catch.hpp"

using namespace tilesim::probe;

namespace {

std::string fault_of(const std::function<void()>& kernel) {
  return message_of<std::logic_error>([&] { emulate_grid(kernel, 1, 64, 64); });
}

// CuTe states the MMA's layouts in another form than the PTX manual: strides, into a column-major matrix,
// for a lane's two digits and for the bits of a value's number.
int cute_index(int lane, int value, int lane_stride, const std::array<int, 3>& value_strides) {
  int index = lane % 4 * lane_stride + lane / 4;
  for (int bit = 0; bit < 3; ++bit) index += (value >> bit & 1) * value_strides[bit];
  return index;
}

}  // namespace

TEST_CASE("the emulated MMA has the layouts that CUTLASS gives for the instruction", "[emulator]") {
  const auto a_at = [](int index) { return static_cast<float>(index * 7 % 23 - 11); };  // [16 m, 16 k]
  const auto b_at = [](int index) { return static_cast<float>(index * 5 % 19 - 9); };   // [8 n, 16 k]
  std::array<float, 128> c{};                                                           // [16 m, 8 n]
  emulate_grid(
      [&] {
        const int lane = thread_index();
        uint32_t a[4], b[2];
        for (int word = 0; word < 4; ++word) {
          a[word] = pack<Dtype::kBf16>(a_at(cute_index(lane, 2 * word, 32, {16, 8, 128})),
                                       a_at(cute_index(lane, 2 * word + 1, 32, {16, 8, 128})));
        }
        for (int word = 0; word < 2; ++word) {
          b[word] = pack<Dtype::kBf16>(b_at(cute_index(lane, 2 * word, 16, {8, 64, 0})),
                                       b_at(cute_index(lane, 2 * word + 1, 16, {8, 64, 0})));
        }
        float sums[4] = {};
        mma<Dtype::kBf16>(sums, a, b[0], b[1]);
        for (int i = 0; i < 4; ++i) c[cute_index(lane, i, 32, {16, 8, 0})] = sums[i];
      },
      1, 32, 0);
  std::array<float, 128> product{};
  for (int i = 0; i < 128; ++i) {
    for (int k = 0; k < 16; ++k) product[i] += a_at(i % 16 + 16 * k) * b_at(i / 16 + 8 * k);
  }
  CHECK(c == product);
}

TEST_CASE("an asynchronous copy lands only when its group is waited for", "[emulator]") {
  alignas(16) const uint32_t source[4] = {1, 2, 3, 4};
  std::vector<uint32_t> seen;
  emulate_grid(
      [&] {
        if (thread_index() != 0) return;
        auto* const smem = static_cast<uint32_t*>(shared_memory());
        copy_async(smem, source, 16);
        commit_copies();
        copy_async(smem + 4, source, 4);
        commit_copies();
        seen.push_back(smem[1]);
        wait_for_copies<1>();
        seen.insert(seen.end(), {smem[1], smem[4]});
        wait_for_copies<0>();
        seen.insert(seen.end(), {smem[4], smem[5]});
      },
      1, 32, 32);
  CHECK(seen == std::vector<uint32_t>{~0U, 2, ~0U, 1, 0});
}

TEST_CASE("what would hang or fault on a GPU is an error", "[emulator]") {
  CHECK(fault_of([] {
          if (thread_index() < 32) sync_block();
        }) == Mentions{"missed a barrier"});
  CHECK(fault_of([] {
          if (thread_index() % 2 == 0) shuffle_xor(0, 1);
        }) == Mentions{"parted"});
  CHECK(fault_of([] { sum_chunk_from_l2(static_cast<char*>(shared_memory()) + 8); }) ==
        Mentions{"misaligned"});
  CHECK(fault_of([] { copy_async(shared_memory(), shared_memory(), 0); }) == Mentions{"in flight"});
  CHECK(fault_of(sync_block) == "nothing was thrown");
}

TEST_CASE("rows 128 bytes apart are a bank conflict", "[emulator]") {
  emulate_grid(
      [] {
        uint32_t words[4];
        load_matrices<false>(words, static_cast<char*>(shared_memory()) + 128 * thread_index());
      },
      1, 32, 4096);
  CHECK(launch_log().back().bank_conflicts == 4);
}
