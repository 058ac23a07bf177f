// Occupancy, cache residency and power against closed forms.
#include <cmath>
#include <limits>

#include "catch.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "hw_models/devices/power.hpp"
#include "hw_models/kernel/occupancy.hpp"
#include "hw_models/kernel/residency.hpp"

using namespace tilesim;

namespace {

constexpr double kForever = std::numeric_limits<double>::infinity();

constexpr Bytes megabytes(double count) { return {count * 1e6}; }

// Hits fade between reuse distances of 80 and 120 MB. Of 400 W, 100 are idle power; voltage follows the clock
// down to half.
Device round_device() {
  Device device{load_hardware("a100"), {}};
  change_hardware(device.hardware, {{"l2.capacity", "100 MB"}, {"cores", "100"}, {"clock", "1 GHz"}});
  device.profile.cache_usable = 1;
  device.profile.cache_spread = 0.2;
  device.profile.power = {.reference_clock = {1e9}, .voltage_slope = 1, .voltage_floor = 0.5};
  device.hardware.idle = {{}, {}, {}, Watts{100}};
  for (MemoryLevel& level : device.hardware.levels) level.idle = {};
  return device;
}

}  // namespace

TEST_CASE("occupancy names its limit") {
  const Hardware a100 = load_hardware("a100");
  const auto limited = [](const Hardware& hardware, const Footprint& footprint) {
    const Occupancy found = occupancy(hardware, footprint);
    return fmt::format("{} by {}", found.blocks, name_of(found.limit));
  };
  CHECK(limited(a100, {32, 16}) == "32 by blocks");
  CHECK(limited(a100, {512, 16}) == "4 by threads");
  CHECK(limited(a100, {128, 168}) == "3 by registers");
  CHECK(limited(a100, {128, 32, Bytes{82 * 1024}}) == "1 by smem");
  CHECK(limited(load_hardware("b200"), {128, 32, {}, Bytes{128 * 1024}}) == "2 by tensor_memory");
  CHECK_THAT(explain_misfit(a100, {128, 32, Bytes{200 * 1024}}),
             Says("needs 201 KiB of SMEM") && Says("164 KiB"));
  for (Count blocks = 1; blocks <= 8; ++blocks) {
    CHECK(occupancy(a100, {32, 16, smem_budget(a100, blocks)}).blocks == blocks);
    CHECK(occupancy(a100, {32, 16, smem_budget(a100, blocks) + Bytes{1}}).blocks == blocks - 1);
  }
}

TEST_CASE("misses rise with the reuse distance") {
  const Residency residency(round_device());
  const auto misses = [&](double nearest, double furthest) {
    return residency.reach(megabytes(nearest), megabytes(furthest))[1];
  };
  CHECK(misses(0, 80) == 0);
  CHECK(misses(90, 90) == Approx(0.25));
  CHECK(misses(120, 500) == 1);
  CHECK(misses(0, 400) == Approx(0.75));
}

TEST_CASE("a tensor that fits waits for its consumer until streamed weights evict it") {
  Residency residency(round_device());
  const Touch tensor{1, megabytes(10), megabytes(20)};
  CHECK(residency.reach(tensor)[1] == 1);
  residency.record(tensor, {});
  CHECK(residency.reach(tensor)[1] == 0);
  CHECK(residency.reach(Touch{1, megabytes(40), megabytes(40)})[1] == Approx(0.75));
  residency.age(megabytes(80));
  CHECK(residency.reach(tensor)[1] == Approx(0.5));
  residency.age(megabytes(40));
  CHECK(residency.reach(tensor)[1] == 1);
}

TEST_CASE("a tensor larger than the cache misses on every pass") {
  Residency residency(round_device());
  const Touch tensor{1, megabytes(130), megabytes(130)};
  residency.record(tensor, {});
  CHECK(residency.reach(tensor)[1] == 1);
}

TEST_CASE("the sustained clock is the highest within the power limit") {
  const Device device = round_device();
  const PowerModel power(device);
  const auto clock_for = [&](Switching energy) {
    return power.governed_clock(energy, {}, [](Hertz clock) { return Cycles{1e9} / clock; }).value / 1e9;
  };
  CHECK(clock_for({Joules{299}, {}}) == 1);
  // Power goes as the cube of the clock above the voltage floor, and as the clock itself below it.
  CHECK(clock_for({Joules{600}, {}}) == Approx(std::cbrt(0.5)).epsilon(0.005));
  CHECK(clock_for({Joules{4800}, {}}) == Approx(0.25).epsilon(0.005));
  CHECK(clock_for({{}, Joules{600}}) == Approx(0.5).epsilon(0.005));
}

TEST_CASE("a short run is throttled less than a long one") {
  const Device device = round_device();
  const PowerModel power(device);
  const auto clock_for = [&](double repeats, Seconds sustained = {}) {
    return power.governed_clock({Joules{0.035}, {}}, {repeats, sustained},
                                [](Hertz clock) { return Cycles{1e5} / clock; });
  };
  CHECK(clock_for(1) == device.hardware.clock);
  CHECK(clock_for(1000) < clock_for(1));
  CHECK(clock_for(kForever) < clock_for(1000));
  // A thousand runs of 100 us last a tenth of a second.
  CHECK(clock_for(1, Seconds{0.1}).value == Approx(clock_for(1000).value));
}

TEST_CASE("narrower products cost less energy, and a limit below idle power is refused") {
  Device device = round_device();
  const Hardware& chip = device.hardware;
  CHECK(chip.product_energy(DType::int8) / chip.product_energy(DType::bf16) == Approx(0.6));
  CHECK(chip.product_energy(DType::tf32) / chip.product_energy(DType::bf16) == 2);
  CHECK(chip.product_energy(DType::fp32) == chip.vector_energy);
  change_hardware(device.hardware, {{"power.limit", "90 W"}});
  CHECK_THROWS_WITH(PowerModel(device).governed_clock({}, {}, [](Hertz) { return Seconds{1}; }),
                    Says("power.limit: 90.0 W is below the 100 W"));
}

TEST_CASE("a governor with steps ends on one, within a step of the free clock") {
  const Device device = round_device();
  const auto clock_for = [&](Hertz step) {
    return PowerModel(device)
        .governed_clock(
            {Joules{600}, {}}, {}, [](Hertz clock) { return Cycles{1e9} / clock; }, step)
        .value;
  };
  const double steps = (1e9 - clock_for({15e6})) / 15e6;
  CHECK(steps == Approx(std::round(steps)));
  CHECK(std::abs(clock_for({15e6}) - clock_for({})) < 15e6);
}

// The figures are EnergAIzer's (Kyungmi Lee, ISPASS 2026).
TEST_CASE("voltage and idle power follow the measured curves") {
  struct Curve {
    const char* device;
    std::vector<double> watts;
    std::vector<double> millivolts;
  };
  constexpr std::array kMegahertz{510, 900, 1050, 1200, 1305, 1410, 1605, 1830};
  for (const Curve& curve :
       {Curve{"a100-pcie-40gb", {45, 47, 49, 54, 58, 67}, {694, 694, 706, 769, 813, 894}},
        Curve{"a100-sxm-80gb", {61, 63, 65, 68, 74, 82}, {744, 744, 744, 781, 838, 919}},
        Curve{"h100-sxm", {72, 73, 75, 78, 82, 90, 104, 118}, {}}}) {
    const Hardware hardware = load_hardware(curve.device);
    const Device device{hardware, load_profile(hardware.profile)};
    const PowerModel power(device);
    for (std::size_t i = 0; i < curve.watts.size(); ++i) {
      CAPTURE(curve.device, kMegahertz[i]);
      const Hertz clock{kMegahertz[i] * 1e6};
      CHECK(power.idle(clock).value == Approx(curve.watts[i]).epsilon(0.06));
      if (!curve.millivolts.empty())
        CHECK(power.voltage(clock) * curve.millivolts.back() == Approx(curve.millivolts[i]).epsilon(0.035));
    }
  }
}
