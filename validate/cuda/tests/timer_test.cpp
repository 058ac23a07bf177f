// The real timer on the pretend runtime, whose kernels take whatever time the test says.
#include "gpu/timer.hpp"

#include "catch.hpp"
#include "fake_runtime.hpp"

using namespace tilesim::probe;

namespace {

Timer fresh_timer() {
  fake_runtime() = {};
  Device device = imaginary_device();
  device.clock_mhz = kFakeClockMhz;
  device.l2_bytes = 4096;
  return {device, 0.01};
}

void kernel(Stream) { launch_fake_kernel("kernel", 7, 4); }

}  // namespace

TEST_CASE("the time is the kernel's alone, cold or warm, with the clock") {
  {
    Timer timer = fresh_timer();
    const Measurement cold = timer.time_in_graph(kernel, false);
    CHECK(cold.latency_us == Approx(7));
    CHECK(cold.clock_mhz == Approx(kFakeClockMhz));
    CHECK(timer.time_in_graph(kernel, true).latency_us == Approx(4));
    CHECK(timer.time_in_stream(kernel).latency_us == Approx(4));
  }
  CHECK(fake_runtime().open_handles == 0);
}

TEST_CASE("warm repeats of many kernels do not flood the queue behind the gate") {
  Timer timer = fresh_timer();
  const auto twelve = [](Stream) {
    for (int i = 0; i < 12; ++i) launch_fake_kernel("tiny", 0.5, 0.5);
  };
  CHECK(timer.time_in_graph(twelve, true).latency_us == Approx(6));
  CHECK(fake_runtime().deepest_queue > 24);
  CHECK(fake_runtime().deepest_queue <= 32);
}

TEST_CASE("a library that refuses during capture leaves the timer usable") {
  Timer timer = fresh_timer();
  CHECK_THROWS_AS(timer.time_in_graph([](Stream) { throw Skip("refused"); }, false), Skip);
  CHECK(timer.time_in_graph(kernel, false).latency_us == Approx(7));
}

TEST_CASE("blocking launches give an error, not a time") {
  Timer timer = fresh_timer();
  fake_runtime().launches_block = true;
  CHECK(message_of<std::runtime_error>([&] { timer.time_in_graph(kernel, false); }) ==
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
