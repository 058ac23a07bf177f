// TPUs and AMD's GPUs: their mechanisms against closed forms, and the properties that hold on every device.
#include "running.hpp"

namespace tilesim {
namespace {

constexpr std::array kOtherVendors{"tpu-v3", "tpu-v4", "tpu-v5e", "tpu-v5p", "tpu-v6e", "mi210", "mi300x"};
constexpr double kMatrix1024 = 2.0 * 1024 * 1024;  // bytes, at 16 bits

double reads_of(const Simulated& ran, std::string_view level) {
  const auto& levels = ran.hardware().levels;
  const auto index = std::ranges::find(levels, level, &MemoryLevel::name) - levels.begin();
  return ran.total().reads.at(static_cast<std::size_t>(index)).value;
}

void check_above_roofline(const Simulated& ran) {
  const Hardware& hardware = ran.hardware();
  const double time = ran.total().time.value;
  CHECK(ran.total().issued_flops.value >= ran.total().flops.value * (1 - 1e-9));
  CHECK(time >= (ran.total().issued_flops / hardware.peak(*ran.run.step.dtype)).value);
  for (std::size_t index = 0; index < hardware.levels.size(); ++index) {
    const MemoryLevel& level = hardware.levels[index];
    const double copies = level.scope == Scope::core ? as_double(hardware.cores) : 1;
    CAPTURE(level.name);
    CHECK(time >= (ran.total().traffic(index) / (level.bandwidth(hardware.clock) * copies)).value);
  }
  // Without a cache, every operand crosses to main memory at least once.
  if (hardware.shared_levels().size() == 1) CHECK(ran.hbm() >= ran.total().compulsory.value * (1 - 1e-9));
}

std::vector<std::string> one_of_each(Draws& draws, Count largest) {
  return {draws.gemm(largest), draws.prefill(largest), draws.decode(2 * largest), draws.rows(largest)};
}

}  // namespace

TEST_CASE("a systolic array pads its weights, and is held by them however few rows come") {
  const auto issued = [](const char* hardware, Count m, Count n, Count k) {
    return sim_of("gemm hw={0} m={1} n={2} k={3} tile_m={1} tile_n={2} tile_k={3}", hardware, m, n, k)
        .total()
        .issued_flops.value;
  };
  CHECK(issued("tpu-v5e", 256, 128, 128) == product(2, 256, 128, 128));
  CHECK(issued("tpu-v5e", 257, 129, 130) == product(2, 264, 256, 256));
  CHECK(issued("tpu-v6e", 256, 128, 128) == product(2, 256, 256, 256));
  CHECK(issued("tpu-v5e", 1, 128, 128) == product(2, 64, 128, 128));
}

TEST_CASE("each step of a sequential grid fills the array, and pays its fixed cost") {
  // With memory out of the way, a further step adds its products, the fill and the profile's latency.
  const auto at_depth = [](Count steps) {
    return sim_of(
        "gemm hw=tpu-v5e m=512 n=512 k={} tile_m=512 tile_n=512 tile_k=512 hbm.bandwidth=x8 "
        "vector.rate=x1000 power.limit=x10 launch=kernel detail=steps",
        512 * steps);
  };
  const Simulated shallow = at_depth(4);
  const FamilyProfile& family = shallow.setup.device.profile.families[Family::gemm];
  const double cycles =
      product(2, 512, 512, 512) / 131072 / family.matrix_share + 2 * 128 + family.step_latency.value;
  CHECK((at_depth(104).us() - shallow.us()) / 100 == within(0.1, cycles / 1500));
}

TEST_CASE("DMA fetches a block again unless it is unchanged from the last step") {
  const auto reads = [](const char* hardware, const char* pins) {
    return sim_of("gemm hw={} m=1024 n=1024 k=1024 tile_m=256 tile_n=128 {}", hardware, pins).hbm_reads() /
           kMatrix1024;
  };
  // There are 4 rows of 8 tiles.
  CHECK(reads("tpu-v5e", "tile_k=512") == Approx(8 + 4));
  CHECK(reads("tpu-v5e", "tile_k=1024 raster=1") == Approx(1 + 4));
  CHECK(reads("tpu-v5e", "tile_k=1024 raster=4") == Approx(8 + 1));
  CHECK(reads("tpu-v5e", "tile_k=1024") == Approx(1 + 4));
  // Two cores that share one row of tiles each need the input.
  const auto one_row = [](const char* hardware) {
    return sim_of("gemm hw={} m=1024 n=1024 k=1024 tile_m=1024 tile_n=128 tile_k=1024", hardware).hbm_reads();
  };
  CHECK(one_row("tpu-v5e") == Approx(2 * kMatrix1024));
  CHECK(one_row("tpu-v5p") == Approx(3 * kMatrix1024));
}

TEST_CASE("VMEM holds two buffers of each operand and the sums, and bounds the tiles") {
  const char* pinned = "gemm hw=tpu-v4 m=4096 n=4096 k=4096 tile_m=512 tile_n=1024 tile_k=1024 stages=2";
  const double buffers = 2 * 2 * (512 * 1024 + 1024 * 1024 + 512 * 1024);
  CHECK(simulate_words(pinned).kernel().footprint.smem.value == buffers + 4 * 512 * 1024);
  CHECK_THROWS_WITH(sim_of("{} smem.capacity=8MiB", pinned), Says("no tile fits") && Says("smem.capacity"));

  const auto chosen = [](const char* capacity) {
    return sim_of("gemm hw=tpu-v5e m=4096 n=4096 k=4096 smem.capacity={}", capacity);
  };
  CHECK(chosen("1MiB").kernel().footprint.smem.value <= 0x1p20);
  CHECK(chosen("1MiB").hbm() > 3 * chosen("128MiB").hbm());
  CHECK(chosen("1MiB").us() > 1.5 * chosen("128MiB").us());
}

TEST_CASE("a sequential core takes several small heads in one step") {
  const Simulated ran =
      sim_of("attention hw=tpu-v5e batch=64 q_len=1 kv_len=128 heads=32 kv_heads=8 head_dim=128");
  CHECK(ran.kernel().blocks == 64);
  CHECK(ran.hbm_reads() == Approx(2 * product(64, 128) * (32 + 128 * 8 * 2)));
}

TEST_CASE("each die's L2 fetches its own copy of what the dies share") {
  // One row of 304 tiles: each die reads all of the input, and its own eighth of the weights.
  const char* row = "gemm hw=mi300x m=128 n=38912 k=1024 tile_m=128 tile_n=128 split=1";
  const double input = 2.0 * 128 * 1024;
  const double weights = 2.0 * 38912 * 1024;
  CHECK(reads_of(simulate_words(row), "l3") == Approx(8 * input + weights));
  CHECK(reads_of(sim_of("{} l2.groups=1", row), "l3") == Approx(input + weights));
  CHECK(simulate_words(row).hbm_reads() == Approx(input + weights));
}

TEST_CASE("the Infinity Cache keeps between kernels what the dies' L2s give up") {
  const auto warm = [](Count mebibytes, const char* changes) {
    return sim_of("copy hw=mi300x bytes={} cache=warm {}", mebibytes << 20, changes);
  };
  CHECK(reads_of(warm(4, ""), "l3") == Approx(0x1p21));
  CHECK(reads_of(warm(4, "l2.groups=1"), "l3") == 0);
  CHECK(warm(64, "").hbm() == 0);
  CHECK(warm(64, "l3.capacity=16MiB").hbm() == Approx(0x1p26));
  CHECK(warm(1024, "").hbm() == Approx(0x1p30));
}

TEST_CASE("on AMD, rows that are misaligned or a large power of two apart load slowly") {
  const auto at = [](const char* hardware, Count k) {
    return sim_of("gemm hw={} m=2048 n=2048 k={} tile_m=128 tile_n=128 tile_k=32 split=1", hardware, k);
  };
  CHECK(at("mi210", 131072).us() > 1.5 * at("mi210", 131072 + 32).us());
  CHECK(at("a100", 131072).us() <= at("a100", 131072 + 32).us());
  // Rows start at multiples of 16 bytes, so three in four of their 64-byte pieces touch two requests.
  CHECK(reads_of(at("mi210", 1032), "l2") == Approx(1.75 * 2 * 16 * 2 * 2048 * 1032));
}

TEST_CASE("the levels of detail agree on TPUs and AMD, and none beats the roofline") {
  Draws draws(3);
  for (const char* hardware : kOtherVendors) {
    double folded_gap = 0;
    double blocks_gap = 0;
    double cases = 0;
    for (int round = 0; round < 6; ++round) {
      for (const std::string& shape : one_of_each(draws, 2048)) {
        const auto at = [&](const char* detail) {
          INFO(shape << " on " << hardware << " at " << detail);
          const Simulated ran = sim_of("{} hw={} launch=kernel detail={}", shape, hardware, detail);
          check_above_roofline(ran);
          return ran.us();
        };
        const double blocks = at("blocks");
        folded_gap += std::abs(at("folded") / blocks - 1);
        blocks_gap += std::abs(blocks / at("steps") - 1);
        cases += 1;
      }
    }
    INFO(hardware);
    CHECK(folded_gap / cases <= 0.02);
    CHECK(blocks_gap / cases <= 0.05);
  }
}

TEST_CASE("whole models run on TPUs and AMD, within a few times their roofline") {
  for (const char* hardware : kOtherVendors) {
    for (const char* step :
         {"model=llama-3-8b seq=2048", "model=llama-3-8b phase=decode batch=32",
          "model=llama-3-8b phase=decode dtype=int8", "model=mixtral-8x7b seq=4096",
          "model=deepseek-v2-lite seq=2048", "model=deepseek-v2-lite phase=decode batch=32"}) {
      INFO(step << " on " << hardware);
      const Simulated ran = sim_of("step {} hw={}", step, hardware);
      check_above_roofline(ran);
      const Hardware& device = ran.hardware();
      const Seconds roofline =
          std::max(ran.total().flops / device.peak(*ran.run.step.dtype),
                   ran.total().compulsory / device.main_memory().bandwidth(device.clock));
      CHECK(ran.total().time / roofline > 1);
      // An MI300X sustains under half of its peak on large products, and far less on small experts.
      CHECK(ran.total().time / roofline < (std::string_view(hardware) == "mi300x" ? 6 : 3));
    }
  }
}

TEST_CASE("at full clock, more capacity or bandwidth is not slower on TPUs and AMD") {
  Draws draws(4);
  for (const char* hardware : kOtherVendors) {
    for (const std::string& shape : one_of_each(draws, 8192)) {
      const Simulated stock = sim_of("{} hw={} power.limit=x100", shape, hardware);
      for (const MemoryLevel& level : stock.hardware().levels) {
        for (const std::string_view figure : {"capacity", "bandwidth"}) {
          const std::string line = fmt::format("{} hw={} {}.{}=x2 sram.scaling=off power.limit=x100", shape,
                                               hardware, level.name, figure);
          INFO(line);
          CHECK(simulate_words(line).us() <= stock.us() * 1.01);
        }
      }
    }
  }
}

}  // namespace tilesim
