#include "hw_models/devices/package.hpp"

#include <cmath>
#include <numbers>

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/power.hpp"
#include "hw_models/devices/process.hpp"
#include "support/unit_text.hpp"

namespace tilesim {
namespace {

constexpr Area kReticle{26 * 33};
constexpr Area kStack{110};

std::string parts_text(const Hardware& hardware) {
  return fmt::format("{} {} {}", memory_parts(hardware), name_of(hardware.memory_technology),
                     part_of(hardware.memory_technology).stacked ? "stacks" : "channels");
}

void check_floor_plan(const Hardware& hardware, Area area, std::vector<std::string>& broken) {
  const Count dies = hardware.dies.count;
  if (area / as_double(dies) > kReticle) {
    broken.push_back(
        fmt::format("reticle: a die of {:.0f} mm2 is over the {:.0f} that one exposure covers; dies.count = "
                    "{:.0f} would do",
                    area.value / as_double(dies), kReticle.value, std::ceil(area / kReticle)));
  }
  constexpr Count kStacksADie = 6;
  constexpr Count kMostStacks = 16;
  const MemoryPart part = part_of(hardware.memory_technology);
  const Count room = std::min(kStacksADie * dies, kMostStacks);
  if (part.stacked && memory_parts(hardware) > room) {
    broken.push_back(
        fmt::format("memory: it needs {}, and a package of {} holds {}; see hbm.technology and dies.count",
                    parts_text(hardware), dies == 1 ? "one die" : fmt::format("{} dies", dies), room));
  }
  // The dies lie together in a square, and only its rim faces outwards.
  constexpr double kLinkEdge = 30e-12;  // millimetres for a byte a second
  const double rim = 4 * std::sqrt(area.value);
  const double memory = as_double(memory_parts(hardware)) * part.edge_mm;
  const double links = hardware.link_bandwidth.value * kLinkEdge;
  if (memory + links > rim) {
    broken.push_back(fmt::format(
        "shoreline: memory takes {:.0f} mm of the chip's edge and the links {:.0f}, and it has {:.0f}",
        memory, links, rim));
  }
}

void check_power(const Device& device, Area area, std::vector<std::string>& broken) {
  constexpr auto kMostDense = Watts{1.5} / Area{1};
  constexpr double kMostVoltage = 1.35;
  const Hardware& hardware = device.hardware;
  if (hardware.power_limit > kMostDense * area) {
    broken.push_back(fmt::format(
        "power density: {:.2f} W/mm2 is over the {} that liquid can cool; the most power.limit is {}",
        (hardware.power_limit / area).value, kMostDense.value, rounded_text(kMostDense * area)));
  }
  const PowerModel power(device);
  if (power.voltage(hardware.clock) > kMostVoltage) {
    const PowerProfile& profile = device.profile.power;
    broken.push_back(fmt::format(
        "clock: {} needs {:.0f}% of the usual voltage, and transistors last up to {:.0f}%, at {}",
        rounded_text(hardware.clock), 100 * power.voltage(hardware.clock), 100 * kMostVoltage,
        rounded_text(profile.reference_clock * (1 + (kMostVoltage - 1) / profile.voltage_slope))));
  }
  if (power.idle({}) >= hardware.power_limit) {
    broken.push_back(fmt::format("power: it draws {} when idle, and power.limit is {}",
                                 rounded_text(power.idle({})), rounded_text(hardware.power_limit)));
  }
}

// The edge of a round wafer wastes some, and defects come in clusters.
double die_dollars(Area die, const Hardware& hardware) {
  constexpr double kDiameter = 300;
  constexpr double kClustering = 3;
  const double gross =
      std::numbers::pi * kDiameter * (kDiameter / 4 / die.value - 1 / std::sqrt(2 * die.value));
  const double yield = std::pow(1 + die.value / 100 * hardware.prices.defects / kClustering, -kClustering);
  const double wafer =
      hardware.prices.wafer > 0 ? hardware.prices.wafer : process_of(hardware.area.process).wafer_dollars;
  return wafer / (std::max(gross, 1.0) * yield);
}

}  // namespace

Count memory_parts(const Hardware& hardware) {
  constexpr double kMost = 1e15;
  const MemoryLevel& memory = hardware.main_memory();
  if (memory.on_chip()) return 0;
  const MemoryPart part = part_of(hardware.memory_technology);
  const double needed =
      std::max(memory.bandwidth(hardware.clock) / part.bandwidth, memory.capacity / part.capacity);
  return static_cast<Count>(std::ceil(std::min(needed, kMost) - 1e-9));
}

std::vector<std::string> broken_limits(const Device& device) {
  std::vector<std::string> broken;
  const Area area = area_of(device.hardware);
  check_floor_plan(device.hardware, area, broken);
  check_power(device, area, broken);
  return broken;
}

std::array<CostPart, 3> cost_parts(const Hardware& hardware) {
  constexpr double kAssembly = 10;
  constexpr double kSubstrate = 0.15;  // dollars a square millimetre
  constexpr double kInterposer = 0.4;
  constexpr double kWithCompute = 1.5;
  const Area area = area_of(hardware);
  const double dies = as_double(hardware.dies.count);
  const MemoryLevel& memory = hardware.main_memory();
  const MemoryPart part = part_of(hardware.memory_technology);
  const double parts = as_double(memory_parts(hardware));
  // Bandwidth comes in whole parts, and none is sold at under half the most capacity.
  const double bought =
      std::max(parts * part.capacity.value / 2, parts > 0 ? memory.capacity.value : 0) / 1e9;
  const double price = hardware.prices.memory_gb > 0 ? hardware.prices.memory_gb : part.dollars_a_gb;
  const double stacks = part.stacked ? parts : 0;
  const Area interposer = stacks > 0 || dies > 1 ? area + kStack * stacks : Area{};
  return {{{"dies", dies * die_dollars(area / dies, hardware)},
           {"memory", bought * price * (memory.compute.rate ? kWithCompute : 1)},
           {"package", kAssembly + kSubstrate * area.value + kInterposer * interposer.value}}};
}

double cost_of(const Hardware& hardware) {
  double total = 0;
  for (const CostPart& part : cost_parts(hardware)) total += part.dollars;
  return total;
}

}  // namespace tilesim
