// Device presets against their datasheets, and hardware files.
#include <algorithm>

#include "catch.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "scratch.hpp"

using namespace tilesim;

namespace {

// Dense TFLOP/s, 0 where the format is lacking; MiB; GB/s; W.
struct Datasheet {
  const char* name;
  double cores, fp32, tf32, fp16, fp8, int8, fp4, l2, bandwidth, power;
};

constexpr Datasheet kDatasheets[] = {
    {"v100-pcie", 80, 14.1, 0, 112, 0, 0, 0, 6, 900, 250},
    {"t4", 40, 8.1, 0, 65, 0, 130, 0, 4, 320, 70},
    {"a100-sxm-80gb", 108, 19.5, 156, 312, 0, 624, 0, 40, 2039, 400},
    {"a100-sxm-40gb", 108, 19.5, 156, 312, 0, 624, 0, 40, 1555, 400},
    {"a100-pcie-40gb", 108, 19.5, 156, 312, 0, 624, 0, 40, 1555, 250},
    {"a10", 72, 31.2, 62.5, 125, 0, 250, 0, 6, 600, 150},
    {"a40", 84, 37.4, 74.8, 149.7, 0, 299, 0, 6, 696, 300},
    {"l4", 58, 30.3, 60, 121, 242, 242, 0, 48, 300, 72},
    {"l40s", 142, 91.6, 183, 362, 733, 733, 0, 96, 864, 350},
    {"rtx-4090", 128, 82.6, 82.6, 165.2, 330.3, 660.6, 0, 72, 1008, 450},
    {"h100-pcie", 114, 51, 378, 756, 1513, 1513, 0, 50, 2000, 350},
    {"h100-sxm", 132, 67, 494.5, 989, 1979, 1979, 0, 50, 3350, 700},
    {"h800", 132, 67, 494.5, 989, 1979, 1979, 0, 50, 3350, 700},
    {"h200-sxm", 132, 67, 494.5, 989, 1979, 1979, 0, 50, 4800, 700},
    {"b200", 148, 74.5, 1125, 2250, 4500, 4500, 9000, 126, 7700, 1000},
    {"b300", 148, 77, 1125, 2250, 4500, 153.5, 14000, 126, 7750, 1100},
    {"gb200", 152, 80, 1250, 2500, 5000, 5000, 10000, 126, 8000, 1200},
    {"gb300", 152, 80, 1250, 2500, 5000, 165, 15000, 126, 8000, 1400},
    {"rtx-pro-6000", 188, 117, 234, 467.8, 935.6, 935.6, 1871, 128, 1597, 600},
};

// Dense TFLOP/s; MiB of scratchpad in one core, and of all caches; GiB; GB/s.
struct OtherDatasheet {
  const char* name;
  double cores, bf16, fp8, int8, scratchpad, caches, memory, bandwidth;
};

constexpr OtherDatasheet kOtherDatasheets[] = {
    {"mi210", 104, 181, 0, 181, 0.0625, 8, 64, 1638},
    {"mi300x", 304, 1307.4, 2614.9, 2614.9, 0.0625, 32 + 256, 192, 5300},
    {"tpu-v3", 2, 123, 0, 123, 16, 0, 32, 900},
    {"tpu-v4", 2, 275, 0, 275, 16, 0, 32, 1230},
    {"tpu-v5e", 1, 197, 0, 394, 128, 0, 16, 820},
    {"tpu-v5p", 2, 459, 459, 918, 64, 0, 96, 2765},
    {"tpu-v6e", 1, 918, 918, 1840, 128, 0, 32, 1640},
};

Hardware changed_device(std::string_view preset, const Settings& settings) {
  Hardware hardware = load_hardware(preset);
  change_hardware(hardware, settings);
  return hardware;
}

Hardware from_toml(const std::string& body) {
  return load_hardware(Scratch().write("mine.toml", "format_version = 1\n" + body));
}

}  // namespace

TEST_CASE("NVIDIA's presets have their datasheets' figures") {
  for (const Datasheet& sheet : kDatasheets) {
    INFO(sheet.name);
    const Hardware hardware = load_hardware(sheet.name);
    const auto peak = [&](DType type) { return hardware.peak(type).value / 1e12; };
    CHECK(as_double(hardware.cores) == sheet.cores);
    CHECK(peak(DType::fp16) == Approx(sheet.fp16).epsilon(0.003));
    CHECK(peak(DType::bf16) == (sheet.tf32 > 0 ? peak(DType::fp16) : 0));
    CHECK(peak(DType::tf32) == Approx(sheet.tf32).epsilon(0.015));
    CHECK(peak(DType::fp8) == Approx(sheet.fp8).epsilon(0.015));
    CHECK(peak(DType::int8) == Approx(sheet.int8).epsilon(0.015));
    CHECK(peak(DType::nvfp4) == Approx(sheet.fp4).epsilon(0.015));
    // Datasheets give FP32 at the boost clock, which is up to a tenth above the clock of the matrix peak.
    CHECK(peak(DType::fp32) <= sheet.fp32 * 1.01);
    CHECK(peak(DType::fp32) >= sheet.fp32 * 0.91);
    CHECK(hardware.shared_levels().front().capacity.value == sheet.l2 * 0x1p20);
    CHECK(hardware.main_memory().bandwidth(hardware.clock).value == Approx(sheet.bandwidth * 1e9));
    CHECK(hardware.power_limit.value == sheet.power);
  }
}

TEST_CASE("AMD's and Google's presets have their datasheets' figures") {
  for (const OtherDatasheet& sheet : kOtherDatasheets) {
    INFO(sheet.name);
    const Hardware hardware = load_hardware(sheet.name);
    const auto peak = [&](DType type) { return hardware.peak(type).value / 1e12; };
    CHECK(as_double(hardware.cores) == sheet.cores);
    CHECK(peak(DType::bf16) == Approx(sheet.bf16).epsilon(0.003));
    CHECK(peak(DType::fp8) == Approx(sheet.fp8).epsilon(0.003));
    CHECK(peak(DType::int8) == Approx(sheet.int8).epsilon(0.003));
    CHECK(hardware.smem().capacity.value == sheet.scratchpad * 0x1p20);
    Bytes caches;
    for (const MemoryLevel& level : hardware.shared_levels())
      caches += level.on_chip() ? level.capacity : Bytes{};
    CHECK(caches.value == sheet.caches * 0x1p20);
    CHECK(hardware.main_memory().capacity.value == sheet.memory * 0x1p30);
    CHECK(hardware.main_memory().bandwidth(hardware.clock).value == Approx(sheet.bandwidth * 1e9));
  }
  CHECK(load_hardware("mi210").peak(DType::fp32).value == Approx(45.3e12).epsilon(0.003));
  CHECK(load_hardware("mi300x").peak(DType::fp32).value == Approx(163.4e12).epsilon(0.003));
}

TEST_CASE("no preset has a sparse peak") {
  for (const std::string& name : device_catalog().names()) {
    const Hardware hardware = load_hardware(name);
    // Rubin's announced dense FP8 is over four times its 16-bit rate.
    if (name != "rubin") CHECK(hardware.peak(DType::fp8) <= hardware.peak(DType::bf16) * 2.03);
  }
  CHECK(Flops{product(2, 8192, 8192, 8192)} / load_hardware("l40s").peak(DType::fp8) >= Seconds{1.4995e-3});
}

TEST_CASE("ridge points") {
  const auto ridge = [](std::string_view preset, const Settings& settings = {}) {
    return Approx(changed_device(preset, settings).ridge(DType::bf16)).epsilon(0.001);
  };
  CHECK(ridge("a100") == 153);
  CHECK(ridge("a100", {{"hbm.bandwidth", "2 TB/s"}}) == 156);
  CHECK(ridge("H100") == 295.5);
  CHECK(ridge("b200", {{"hbm.bandwidth", "8 TB/s"}}) == 281.3);
  CHECK(ridge("a10") == 208.3);
  CHECK(ridge("tpu-v5e", {{"hbm.bandwidth", "810 GB/s"}}) == 242.7);  // 243.2 with the peak rounded to 197
}

TEST_CASE("every preset survives being written and read") {
  const Scratch scratch;
  for (const std::string& name : device_catalog().names()) {
    const std::string text = hardware_toml(load_hardware(name));
    const Hardware copy = load_hardware(scratch.write("copy.toml", text));
    CHECK(hardware_toml(copy) == text);
    CHECK(copy.changes.empty());
  }
}

TEST_CASE("on-chip rates follow the clock, and main memory's do not") {
  const Hardware stock = load_hardware("a100");
  const Hardware fast = changed_device("a100", {{"clock", "x2"}});
  const auto bandwidth = [](const Hardware& hardware, std::size_t level) {
    return hardware.shared_levels()[level].bandwidth(hardware.clock);
  };
  CHECK(fast.peak(DType::bf16) / stock.peak(DType::bf16) == 2);
  CHECK(bandwidth(fast, 0) / bandwidth(stock, 0) == 2);
  CHECK(bandwidth(fast, 1) == bandwidth(stock, 1));
  CHECK(fast.changes == std::vector<std::string>{"clock"});
  CHECK(changed_device("a100", {{"l2.bandwidth", "1410 GB/s"}}).shared_levels()[0].width.value ==
        Approx(1000));
}

TEST_CASE("a file can add a memory level") {
  const Hardware hardware = from_toml(R"(base = "h100"
      l2.parent = "l3"
      l3 = { kind = "cache", parent = "hbm", capacity = "1 GiB", bandwidth = "8 TB/s", latency = "300 ns" })");
  REQUIRE(hardware.shared_levels().size() == 3);
  CHECK(hardware.shared_levels()[1].name == "l3");
  CHECK(hardware.name == "mine");
  CHECK(std::ranges::count(hardware.changes, "l3") == 1);
}

TEST_CASE("bad hardware is refused with its key and cause") {
  CHECK_THROWS_WITH(load_hardware("h100-smx"), Says("did you mean 'h100-sxm'"));
  CHECK_THROWS_WITH(changed_device("a100", {{"l2.capcity", "1 MiB"}}), Says("did you mean 'l2.capacity'"));
  CHECK_THROWS_WITH(changed_device("a100", {{"l2.capacity", "40"}}), Says("l2.capacity: '40' has no unit"));
  CHECK_THROWS_WITH(changed_device("a100", {{"hbm.bandwidth", "2 TB"}}),
                    Says("hbm.bandwidth: ") && Says("wrong unit"));
  CHECK_THROWS_WITH(changed_device("a100", {{"hbm.bandwidth", "x0"}}),
                    Says("hbm.bandwidth: must be above 0"));
  CHECK_THROWS_WITH(changed_device("a100", {{"cores", "0"}}), Says("cores: must be at least 1"));
  CHECK_THROWS_WITH(changed_device("a100", {{"l2.parent", "smem"}}),
                    Says("l2.parent: 'smem' closes a cycle"));
  CHECK_THROWS_WITH(changed_device("a100", {{"l2.groups", "2"}}), Says("l2.groups: needs scope 'group'"));
  CHECK_THROWS_WITH(changed_device("mi300x", {{"l3.scope", "group"}}),
                    Says("l3: ") && Says("scope 'device'"));
  CHECK_THROWS_WITH(changed_device("tpu-v4", {{"l2.capacity", "x2"}}), Says("l2.capacity"));
  CHECK_THROWS_WITH(changed_device("a100", {{"matrix.systolic", "1"}}), Says("needs core.sequential"));
  CHECK_THROWS_WITH(from_toml("cores = 4"), Says("mine.toml: lacks 'architecture'"));
  CHECK_THROWS_WITH(from_toml("architecture = 'sm90'\ncores = 4"), Says("lacks 'clock'"));
  CHECK_THROWS_WITH(from_toml("base = 'a100'\nclock = '1 GB'"), Says("mine.toml:3: clock: "));
  CHECK_THROWS_WITH(require_arithmetic(load_hardware("t4"), DType::bf16),
                    Says("t4 has no bf16 arithmetic; it has fp32, fp16, int8"));
}
