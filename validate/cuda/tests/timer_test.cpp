// The real timer on the pretend runtime, whose kernels take whatever time the test says.
#include "gpu/timer.hpp"

#include <list>
#include <utility>

#include "catch.hpp"
#include "fake_runtime.hpp"

using namespace tilesim::probe;

namespace {

constexpr int kCacheLines = 100;
constexpr Span kInstant{0.01, 0.02};

Draw no_sensors(const std::function<void()>& work) {
  work();
  return {};
}

Timer fresh_timer(Meter meter = no_sensors) {
  fake_runtime() = {};
  Device device = imaginary_device();
  device.l2_bytes = kCacheLines;
  return {device, std::move(meter)};
}

Rotation taking(const std::function<double()>& microseconds) {
  return {{{Step{"kernel", [=](Stream) { launch_fake_kernel("kernel", microseconds); }}}}};
}

Rotation taking(double microseconds) {
  return taking([=] { return microseconds; });
}

// A write-back cache of lines one byte long. Each line to or from memory takes a microsecond.
class LruCache {
 public:
  // A kernel that reads some lines of its own and writes others, and takes 5 us besides.
  std::vector<Step> new_kernel(int reads, int writes) {
    const int first = std::exchange(next_line_, next_line_ + reads + writes);
    const auto microseconds = [=, this] {
      double total = 5;
      for (int line = 0; line < reads + writes; ++line) total += touch(first + line, line >= reads);
      return total;
    };
    return {{"kernel", [=](Stream) { launch_fake_kernel("kernel", microseconds); }}};
  }

 private:
  int touch(int line, bool write) {
    if (std::exchange(flushes_, fake_runtime().flushes) != flushes_) lines_.clear();
    const bool hit = std::erase(lines_, std::pair(line, write)) > 0;
    lines_.emplace_front(line, write);
    int moved = hit || write ? 0 : 1;
    if (lines_.size() > kCacheLines) {
      moved += lines_.back().second ? 1 : 0;
      lines_.pop_back();
    }
    return moved;
  }

  std::list<std::pair<int, bool>> lines_;  // with whether it is dirty; the latest first
  int next_line_ = 0, flushes_ = 0;
};

}  // namespace

TEST_CASE("the time is the kernel's alone, with the clock") {
  {
    Timer timer = fresh_timer();
    for (const double microseconds : {1.5, 70.0, 3e6}) {
      const Measurement result = timer.time_in_graph(taking(microseconds), kInstant);
      CHECK(result.latency_us == Approx(microseconds));
      CHECK(result.clock_mhz == Approx(kFakeClockMhz));
      CHECK(result.samples >= 3);
    }
    CHECK(timer.microseconds_in_stream(taking(4).sets[0][0].launch) == Approx(4));
    CHECK(fake_runtime().deepest_queue <= 32);
  }
  CHECK(fake_runtime().open_handles == 0);
}

TEST_CASE("a cold call pays for every byte that it reads or writes, and a warm one that fits for none") {
  for (const auto& [reads, writes] : {std::pair(2, 1), {10, 30}, {5, 90}, {700, 300}}) {
    INFO(reads << " reads and " << writes << " writes");
    Timer timer = fresh_timer();
    LruCache cache;
    const auto make_set = [&cache, in = reads, out = writes] { return cache.new_kernel(in, out); };
    const Rotation cold = cold_rotation(make_set, reads + writes, kCacheLines);
    CHECK(timer.time_in_graph(cold, kInstant).latency_us == Approx(5 + reads + writes));
    CHECK(fake_runtime().flushes == 0);
    if (reads + writes <= kCacheLines)
      CHECK(timer.time_in_graph({{make_set()}}, kInstant).latency_us == Approx(5));
  }
}

TEST_CASE("sets that cannot outgrow the cache are flushed, outside the time, and have no energy") {
  Timer timer = fresh_timer([](const std::function<void()>& work) {
    work();
    return Draw{300, 900};
  });
  LruCache cache;
  for (int room : {1, 4, 39}) {
    const Rotation cramped =
        cold_rotation([&] { return room-- > 0 ? cache.new_kernel(10, 0) : throw Skip("it does not fit"); },
                      10, kCacheLines);
    const Measurement result = timer.time_in_graph(cramped, {});
    CHECK(result.latency_us == Approx(15));
    CHECK(result.draw.watts == 0);
    CHECK(result.sustained_s == 0);
  }
  CHECK_THROWS_AS(cold_rotation([]() -> std::vector<Step> { throw Skip(""); }, 10, kCacheLines), Skip);
  const Rotation tiny = cold_rotation([] { return std::vector<Step>{}; }, 16, 50 << 20);
  CHECK(tiny.sets.size() == kMostCalls);
  CHECK(tiny.needs_flush);
}

TEST_CASE("time and power are those of the throttled state, in which the device never waits") {
  double start_s = 0, metered_s = 0, idle_us = -1;
  Timer timer = fresh_timer([&](const std::function<void()>& work) {
    const double from_s = fake_seconds(), idle_before = fake_runtime().idle_us;
    work();
    metered_s = fake_seconds() - from_s;
    idle_us = fake_runtime().idle_us - idle_before;
    return Draw{300, 900};
  });
  start_s = fake_seconds();
  const Measurement result =
      timer.time_in_graph(taking([&] { return fake_seconds() < start_s + 0.19 ? 100 : 200; }), {});
  CHECK(result.latency_us == Approx(200));
  CHECK(result.spread_pct < 0.01);
  CHECK(result.draw.watts == 300);
  CHECK(metered_s == Approx(1).margin(0.01));
  CHECK(result.sustained_s == Approx(1.2).margin(0.01));
  CHECK(idle_us == 0);
}

TEST_CASE("a library that refuses during capture leaves the timer usable") {
  Timer timer = fresh_timer();
  const Step refused{"refused", [](Stream) { throw Skip("refused"); }};
  CHECK_THROWS_AS(timer.time_in_graph({{{refused}}}, kInstant), Skip);
  CHECK(timer.time_in_graph(taking(7), kInstant).latency_us == Approx(7));
}

TEST_CASE("blocking launches give an error, not a time") {
  Timer timer = fresh_timer();
  fake_runtime().launches_block = true;
  CHECK(message_of<std::runtime_error>([&] { timer.time_in_graph(taking(7), kInstant); }) ==
        Mentions{"CUDA_LAUNCH_BLOCKING"});
}

TEST_CASE("the gate opens when queueing fails") {
  fake_runtime() = {};
  Gate gate;
  const auto fail = [&] {
    gate.hold(nullptr);
    throw Skip("refused");
  };
  CHECK_THROWS_AS(gate.while_closed(fail), Skip);
  REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_FALSE(gate.timed_out());
}

TEST_CASE("running out of memory skips a row; a fault ends the run") {
  CHECK_THROWS_AS(check_cuda(cudaErrorMemoryAllocation, "cudaMalloc(x)"), Skip);
  CHECK(message_of<std::runtime_error>([] {
          try {
            check_cuda(cudaErrorIllegalAddress, "cudaCall(x)");
          } catch (const Skip&) {
            FAIL("a fault was taken for a skip");
          }
        }) == "cudaCall: a pretend error");
}
