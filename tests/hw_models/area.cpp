// Area, and the law by which SRAM slows as it grows.
#include "hw_models/devices/area.hpp"

#include "catch.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "scratch.hpp"

namespace tilesim {
namespace {

Hardware h100_with(const Settings& settings) {
  Hardware hardware = load_hardware("h100");
  change_hardware(hardware, settings);
  return hardware;
}

}  // namespace

TEST_CASE("a preset's parts add up to its die, and none is negative") {
  for (const auto& [name, die] : {std::pair{"a100", 826.0},
                                  {"a100-pcie-40gb", 826},
                                  {"h100", 814},
                                  {"h200", 814},
                                  {"l4", 294.5},
                                  {"mi300x", 1017}})
    CHECK(area_of(load_hardware(name)).value == Approx(die));
  for (const std::string& name : device_catalog().names()) {
    for (const AreaPart& part : area_parts(load_hardware(name))) {
      CAPTURE(name, part.name);
      CHECK(part.area.value >= 0);
    }
  }
}

TEST_CASE("no resource is free, and each costs in proportion") {
  for (const char* key : {"cores", "matrix.rate", "vector.rate", "sfu.rate", "core.port",
                          "registers.capacity", "registers.bandwidth", "smem.capacity", "smem.bandwidth",
                          "l2.capacity", "l2.bandwidth", "hbm.bandwidth", "link.bandwidth"}) {
    CAPTURE(key);
    const double once = area_of(h100_with({{key, "x2"}})).value - 814;
    CHECK(once > 1);
    CHECK(area_of(h100_with({{key, "x3"}})).value - 814 == Approx(2 * once));
  }
  CHECK(area_of(h100_with({{"area.l2.capacity", "1 mm2/MiB"}, {"l2.capacity", "150MiB"}})).value -
            area_of(h100_with({{"area.l2.capacity", "1 mm2/MiB"}})).value ==
        Approx(100));
}

TEST_CASE("four times the SRAM costs twice the energy and half as much latency again") {
  const MemoryLevel plain = h100_with({{"l2.capacity", "x4"}, {"sram.scaling", "off"}}).levels[2];
  CHECK(plain.latency_cycles.value == load_hardware("h100").levels[2].latency_cycles.value);
  const MemoryLevel scaled = h100_with({{"l2.capacity", "x4"}}).levels[2];
  CHECK(scaled.energy / plain.energy == Approx(2));
  CHECK(scaled.latency_cycles / plain.latency_cycles == Approx(1.5));
  CHECK(h100_with({{"l2.capacity", "x4"}, {"l2.latency", "99clk"}}).levels[2].latency_cycles.value == 99);
}

TEST_CASE("a file's changes add to its base's die, and a saved file keeps its area") {
  const Scratch scratch;
  const Hardware set = h100_with({{"l2.capacity", "x2"}, {"sram.scaling", "on"}});
  const std::string changes = "format_version = 1\nbase = 'h100'\nl2.capacity = 'x2'\nsram.scaling = true\n";
  for (const std::string& text : {changes, hardware_toml(set)}) {
    const Hardware read = load_hardware(scratch.write("mine.toml", text));
    CHECK(area_of(read) / area_of(set) == Approx(1));
    CHECK(read.levels[2].energy / set.levels[2].energy == Approx(1));
  }
}

TEST_CASE("a process and a die act on a base, or are refused") {
  const Scratch scratch;
  const auto area_with = [&](const std::string& keys) {
    return area_of(load_hardware(scratch.write("own.toml", "format_version = 1\nbase = 'h100'\n" + keys)))
        .value;
  };
  CHECK(area_with("area.process = 3") < 0.9 * area_with(""));
  CHECK(area_with("area.process = 7") > 1.1 * area_with(""));
  CHECK(area_with("area.die = '900 mm2'") == Approx(900));
  CHECK(area_with("area.process = 3\narea.die = '800 mm2'") == Approx(800));
  CHECK_THROWS_WITH(area_with("area.die = '800 mm2'"), Says("takes about 814 mm2"));
}

}  // namespace tilesim
