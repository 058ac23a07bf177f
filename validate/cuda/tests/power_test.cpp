// From NVML's readings to power. Every figure is made up.
#include "host/power.hpp"

#include <atomic>
#include <cmath>
#include <random>
#include <thread>

#include "catch.hpp"
#include "host/nvml.hpp"

using namespace tilesim::probe;

TEST_CASE("power is right whatever the period and phase of the energy counter") {
  std::mt19937 generator(1);
  const auto between = [&](double low, double high) { return std::lerp(low, high, generator() / 0x1p32); };
  for (int trial = 0; trial < 200; ++trial) {
    const double watts = between(50, 1000), period = between(0.01, 0.2), start = between(0, 1e4);
    std::vector<Reading> readings;
    for (double now = start; now < start + 1;) {
      readings.push_back({watts * period * std::floor(now / period), 1000, now});
      now += between(0.002, 0.006);
    }
    // The first and last readings alone could be a fifth off.
    REQUIRE(mean_draw(readings).watts == Approx(watts).epsilon(0.01));
  }
}

TEST_CASE("a counter that is missing or stuck gives no power, and the clock is the mean of those read") {
  const Draw draw = mean_draw({{{}, 1000, 0}, {{}, {}, 1}, {{}, 1200, 2}});
  CHECK(draw.watts == 0);
  CHECK(draw.clock_mhz == 1100);
  CHECK(mean_draw({{5, {}, 0}, {5, {}, 1}, {6, {}, 2}, {6, {}, 3}}).watts == 0);
  CHECK(mean_draw({}).clock_mhz == 0);
}

TEST_CASE("the meter reads while the work runs, and stops if the work fails") {
  std::atomic<int> taken = 0;
  const Meter meter = polling_meter(
      [&] {
        return Reading{300.0 * ++taken, 900};
      },
      [&] { return 1.0 * taken; });
  const Draw draw = meter([&] {
    while (taken < 4) std::this_thread::yield();
  });
  CHECK(draw.watts == Approx(300));
  CHECK(draw.clock_mhz == 900);
  CHECK_THROWS_AS(meter([] { throw std::runtime_error("fault"); }), std::runtime_error);
}

TEST_CASE("NVML's figures arrive in our units") {
  const Nvml nvml("0000:01:00.0", PROBE_FAKE_NVML);
  CHECK(nvml.obstacle().empty());
  CHECK(nvml.read().joules == 5'000'000.5);
  CHECK(nvml.read().clock_mhz == 1500);
  Device device = imaginary_device();
  nvml.describe(device);
  CHECK(device.driver == "1.2.3 (no driver)");
  CHECK(device.power_limit_w == 350);
  CHECK(std::vector{device.nvlinks, device.pcie_generation, device.pcie_lanes} == std::vector{8, 4, 16});
}

TEST_CASE("what NVML lacks is named, and the rest still works") {
  const Nvml no_counter("0000:02:00.0", PROBE_FAKE_NVML);
  CHECK(no_counter.obstacle() == "NVML has no energy counter for this GPU: Not Supported");
  CHECK_FALSE(no_counter.read().joules);
  CHECK(no_counter.read().clock_mhz == 1500);
  CHECK(Nvml("0000:99:00.0", PROBE_FAKE_NVML).obstacle() == Mentions{"does not find this GPU"});

  const Nvml absent("0000:01:00.0", PROBE_FAKE_NVML ".absent");
  CHECK(absent.obstacle() == Mentions{"NVML cannot be loaded"});
  CHECK_FALSE(absent.read().clock_mhz);
  Device device = imaginary_device();
  absent.describe(device);
  CHECK_FALSE(device.power_limit_w);
}
