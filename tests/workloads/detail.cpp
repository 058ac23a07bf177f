// Properties over random shapes: the levels of detail agree, and nothing beats its own roofline.
#include <functional>
#include <numeric>

#include "running.hpp"

namespace tilesim {
namespace {

class Gaps {
 public:
  void add(const std::string& line, double coarse, double fine) {
    const double gap = 100 * std::abs(coarse / fine - 1);
    gaps_.push_back(gap);
    if (gap > 10) wide_.push_back(fmt::format("{}: {:.4g} against {:.4g} us", line, coarse, fine));
  }
  void check(const char* levels, double mean_pct) const {
    INFO(levels << "; over 10%:\n" << join(wide_, "\n"));
    CHECK(std::reduce(gaps_.begin(), gaps_.end()) / as_double(gaps_.size()) <= mean_pct);
    CHECK(wide_.size() * 8 <= gaps_.size());
  }

 private:
  std::vector<double> gaps_;
  std::vector<std::string> wide_;
};

void check_levels_agree(const std::function<std::string(Draws&)>& shape) {
  Draws draws(1);
  Gaps folded;
  Gaps blocks;
  for (const char* hardware : kGenerations) {
    for (int i = 0; i < 25; ++i) {
      const std::string line = fmt::format("{} hw={} launch=kernel", shape(draws), hardware);
      const double middle = sim_of("{} detail=blocks", line).us();
      folded.add(line, sim_of("{} detail=folded", line).us(), middle);
      blocks.add(line, middle, sim_of("{} detail=steps", line).us());
    }
  }
  folded.check("folded against blocks", 2);
  blocks.check("blocks against steps", 5);
}

void check_roofline(const Simulated& ran) {
  const Hardware& hardware = ran.hardware();
  const Hertz clock = ran.outcome.result.clock;
  const double cores = as_double(hardware.cores);
  for (const OpResult& op : ran.ops()) {
    const Metrics& metrics = op.metrics;
    const double time = metrics.time.value;
    CHECK(metrics.issued_flops.value >= metrics.flops.value * (1 - 1e-9));
    CHECK(time >=
          (metrics.issued_flops / (hardware.product_rate(*ran.run.step.dtype) * clock * cores)).value);
    CHECK(time >= (metrics.vector_flops / (hardware.vector_rate * clock * cores)).value);
    for (std::size_t index = 0; index < hardware.levels.size(); ++index) {
      const MemoryLevel& level = hardware.levels[index];
      CAPTURE(op.name, level.name);
      const Bandwidth whole = level.bandwidth(clock) * (level.scope == Scope::core ? cores : 1);
      CHECK(time >= (metrics.traffic(index) / whole).value);
    }
  }
}

}  // namespace

TEST_CASE("the levels of detail agree on GEMMs") {
  check_levels_agree([](Draws& draws) { return draws.gemm(4096); });
}

TEST_CASE("the levels of detail agree on prefill attention") {
  check_levels_agree([](Draws& draws) { return draws.prefill(4096); });
}

TEST_CASE("the levels of detail agree on decode attention") {
  check_levels_agree([](Draws& draws) { return draws.decode(16384); });
}

TEST_CASE("the levels of detail agree on row kernels") {
  check_levels_agree([](Draws& draws) { return draws.rows(4096); });
}

TEST_CASE("the levels of detail do the same work with the same mappings") {
  const auto at = [](const char* detail) {
    return sim_of("layer model=llama-3-8b hw=h100 seq=300 detail={}", detail);
  };
  const Simulated folded = at("folded");
  for (const char* detail : {"blocks", "steps"}) {
    const Simulated fine = at(detail);
    CHECK(fine.total().issued_flops.value == folded.total().issued_flops.value);
    CHECK(fine.l2() == Approx(folded.l2()));
    CHECK(fine.hbm() == within(2, folded.hbm()));
    CHECK(fine.op("qkv_proj").mapping == folded.op("qkv_proj").mapping);
  }
}

TEST_CASE("no time beats the roofline of its own work and traffic") {
  // Each in turn makes another resource the scarce one.
  constexpr std::array kStarved{"",
                                "hbm.bandwidth=x0.1",
                                "l2.bandwidth=x0.05",
                                "smem.bandwidth=x0.1",
                                "registers.bandwidth=x0.02",
                                "matrix.rate=x0.1",
                                "vector.rate=x0.05"};
  Draws draws(2);
  for (const char* hardware : kGenerations) {
    for (const char* starved : kStarved) {
      for (const auto& [detail, largest] : {std::pair("folded", 16384), {"blocks", 4096}, {"steps", 1024}}) {
        for (const std::string& shape :
             {draws.gemm(largest), draws.prefill(largest), draws.decode(largest), draws.rows(largest)}) {
          const std::string line =
              fmt::format("{} hw={} launch=kernel detail={} {}", shape, hardware, detail, starved);
          INFO(line);
          check_roofline(simulate_words(line));
        }
      }
    }
  }
}

TEST_CASE("a detail that would take too long is refused, with one that would not") {
  CHECK_THROWS_WITH(sim_of("gemm hw=a100 m=65536 n=32768 k=65536 detail=steps"), Says("--detail blocks"));
}

}  // namespace tilesim
