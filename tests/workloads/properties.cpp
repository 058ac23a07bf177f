// What a study of hardware relies on: more is never slower, and time scales with the rates.
#include <cstdlib>
#include <map>

#include "what_if.hpp"

namespace tilesim {
namespace {

// The same run on a changed setup.
double rerun(const Simulated& base, const Setup& setup) {
  Workload workload(base.run, setup);
  return in_microseconds(workload.simulate(setup.device, setup.stack).result.total.time);
}

Setup changed(Setup setup, std::string_view words) {
  Settings settings;
  for (const std::string& word : split(words, ' ')) {
    if (!word.empty()) settings.push_back(parse_setting(word));
  }
  change_hardware(setup.device.hardware, settings);
  return setup;
}

// Calls `check` on `count` points. A core that is drawn too small for any tile is refused, which must be
// rare.
template <class Check>
void for_points(std::uint32_t seed, int count, std::string_view words, const Check& check) {
  const bool shards = std::getenv("TILESIM_NETWORK") != nullptr;
  if (!shards) WARN("no draw is sharded, because TILESIM_NETWORK names no worker");
  WhatIfs draws(seed);
  int refused = 0;
  for (int i = 0; i < count; ++i) {
    const WhatIfs::Point point = draws.point(shards);
    const std::string line = fmt::format("{} {}", point.words, words);
    CAPTURE(line);
    std::optional<Simulated> base;
    try {
      base = simulate_words(line);
    } catch (const InputError& error) {
      CHECK_THAT(error.what(), Says("no tile fits"));
      ++refused;
    }
    if (base) check(*base, point, draws);
  }
  CHECK(refused < count / 20);
}

constexpr std::string_view kTwiceAsFast = "clock=x2 hbm.bandwidth=x2 hbm.latency=x0.5 link.bandwidth=x2";

// What no key of the hardware reaches: the host's costs, and the fabric between devices.
void speed_up_surroundings(Setup& setup) {
  Stack& stack = setup.stack;
  Benchmark& benchmark = stack.benchmark;
  CollectiveLibrary& library = stack.collectives;
  LinkProfile& link = setup.device.profile.link;
  System& system = setup.device.system;
  for (Seconds* time :
       {&stack.host, &stack.gemm_host, &stack.step_host, &stack.serving.sequence_host, &benchmark.gemm_gap,
        &benchmark.replay, &benchmark.call_host, &benchmark.synchronise, &library.in_switch_base,
        &library.own_latency, &library.own_second_pass, &link.kernel_latency, &link.ll128_step,
        &link.flag_pass, &link.switch_latency, &system.node.latency, &system.network.latency})
    *time *= 0.5;
  for (FabricProfile* fabric : {&link.direct, &link.pcie}) {
    for (Seconds* time : {&fabric->ll_step, &fabric->simple_step, &fabric->send_latency}) *time *= 0.5;
  }
  for (RingTuning& ring : library.tuning) {
    for (Seconds* time : {&ring.base, &ring.hop, &ring.pcie_hop}) *time *= 0.5;
  }
  for (Bandwidth* rate : {&system.node.bandwidth, &system.node.fallback_bandwidth, &system.network.bandwidth})
    *rate *= 2;
}

// How some changes, each to more of something, turned out.
struct Changes {
  int count = 0;
  int faster = 0;
  std::vector<std::string> slower;  // by over 2%
  double worst = 0;

  void add(const Simulated& base, const WhatIfs::Point& point, const std::string& more) {
    const double ratio = rerun(base, changed(base.setup, more)) / base.us();
    ++count;
    faster += ratio < 0.98 ? 1 : 0;
    worst = std::max(worst, ratio);
    if (ratio > 1.02) slower.push_back(fmt::format("{:.3f} with{}: {}", ratio, more, point.words));
  }
};

Setup with_twice(const std::string& bound, Setup setup) {
  const std::map<std::string, std::string> keys{
      {"matrix", "matrix.rate"}, {"vector", "vector.rate"},       {"sfu", "sfu.rate"},
      {"port", "core.port"},     {"in_flight", "core.in_flight"}, {"power", "power.limit"}};
  if (keys.contains(bound)) return changed(setup, keys.at(bound) + "=x2");
  if (setup.device.hardware.has_level(bound)) return changed(setup, bound + ".bandwidth=x2");
  // Launches, latencies and links are partly the surroundings', and partly counted in cycles.
  speed_up_surroundings(setup);
  return changed(setup, bound == "link" ? "link.bandwidth=x2" : "clock=x2 hbm.latency=x0.5 power.limit=x20");
}

}  // namespace

// Libraries choose by rules and searches that are not exact, and the last wave is lumpy. So it is a claim
// about how rare and how large the exceptions are; docs/explanation/architecture.md names their causes.
TEST_CASE("more of any capacity, bandwidth, rate or clock is hardly ever slower") {
  for (const std::uint32_t seed : seeds(2)) {
    Changes changes;
    // A larger array is slower by default, which is a cost and not a fault.
    for_points(seed, 400, fmt::format("{} sram.scaling=off", kNoPowerLimit),
               [&](const Simulated& base, const WhatIfs::Point& point, WhatIfs& draws) {
                 std::vector<std::string> keys = point.capacities;
                 for (int i = 0; i < 3; ++i) keys.push_back(draws.pick(point.rates));
                 for (const std::string& key : keys) changes.add(base, point, draws.more(key));
               });
    INFO("seed " << seed << ", of " << changes.count << ":\n" << join(changes.slower, "\n"));
    CHECK(std::ssize(changes.slower) * 200 <= changes.count);
    CHECK(changes.worst < 2);
    CHECK(changes.faster * 10 > changes.count);
  }
}

TEST_CASE("a higher power limit is hardly ever slower") {
  for (const std::uint32_t seed : seeds(2)) {
    Changes changes;
    for_points(seed, 300, "", [&](const Simulated& base, const WhatIfs::Point& point, WhatIfs& draws) {
      changes.add(base, point, draws.more("power.limit"));
    });
    INFO("seed " << seed << ":\n" << join(changes.slower, "\n"));
    CHECK(changes.slower.size() <= 2);
    CHECK(changes.worst < 1.1);
    CHECK(changes.faster * 20 > changes.count);
  }
}

TEST_CASE("twice the resource that a result names as its bound buys time") {
  for (const std::uint32_t seed : seeds(2)) {
    std::map<std::string, int> named;
    std::vector<std::string> idle;
    for_points(seed, 400, "", [&](const Simulated& base, const WhatIfs::Point& point, WhatIfs& /*draws*/) {
      const std::string bound = base.bound();
      ++named[bound];
      const double gain = base.us() / rerun(base, with_twice(bound, base.setup));
      if (gain < 1.005) idle.push_back(fmt::format("{:.3f} from {}: {}", gain, bound, point.words));
    });
    INFO("seed " << seed << ":\n" << join(idle, "\n"));
    // Another resource may be just as busy.
    CHECK(idle.size() <= 8);
    CHECK(named.size() >= 8);
  }
}

TEST_CASE("twice every rate and half every latency is half the time") {
  for_points(3, 300, kNoPowerLimit,
             [](const Simulated& base, const WhatIfs::Point& /*point*/, WhatIfs& /*draws*/) {
               Setup faster = changed(base.setup, kTwiceAsFast);
               speed_up_surroundings(faster);
               CHECK(rerun(base, faster) == within(0.01, base.us() / 2));
             });
}

TEST_CASE("the hardware's keys alone halve a step that its host does not hold up") {
  for (const std::string& preset : device_catalog().names()) {
    for (const char* phase : {"prefill batch=2", "decode batch=1", "decode batch=32"}) {
      CAPTURE(preset, phase);
      const Simulated base =
          sim_of("step model=llama-3-8b seq=2048 phase={} hw={} {}", phase, preset, kNoPowerLimit);
      CHECK(rerun(base, changed(base.setup, kTwiceAsFast)) == within(0.1, base.us() / 2));
    }
  }
}

}  // namespace tilesim
