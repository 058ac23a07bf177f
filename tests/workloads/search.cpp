// The short cuts that make a design point cheap, each against the long way round.
#include "hw_models/kernel/trials.hpp"
#include "what_if.hpp"
#include "workloads/ops/gemm/ranking.hpp"

using namespace tilesim;

namespace {

// Calls `check` with random GEMMs on presets and on changes of them.
template <class Check>
void for_random_gemms(int count, const Check& check) {
  WhatIfs what_ifs(5);
  Draws draws(6);
  for (int draw = 0; draw < count; ++draw) {
    std::string words = draws.gemm(8192) + " hw=" + what_ifs.pick(device_catalog().names());
    words += what_ifs.pick({"", "", " batch=12", " dtype=fp32", " weight_dtype=int4"});
    if (draw % 2 == 0) words += what_ifs.scaled("smem.capacity", 0.3, 3);
    if (draw % 3 == 0) words += what_ifs.scaled("hbm.bandwidth", 0.3, 3);
    INFO(words);
    const Simulated run = simulate_words(words);
    const auto& [device, stack] = run.setup;
    const OpGraph& graph = run.workload->passes().front().step.micro_batches.front().graphs.front();
    check(GemmKernel(graph.segments.front().ops.back(), device.hardware, stack), Residency(device), device);
  }
}

}  // namespace

TEST_CASE("no mapping beats its own floors, or its tile's") {
  int mappings = 0;
  for_random_gemms(40, [&](const GemmKernel& gemm, const Residency& caches, const Device& device) {
    const GemmMenu menu(gemm, {});
    const TimeFloor floor(gemm, caches, device);
    for (std::size_t tile = 0; tile < menu.tiles(); ++tile) {
      GemmMenu::Offers offers;
      menu.offer(tile, offers);
      for (const GemmMenu::Offer& offer : offers) {
        const TimeFloor::Roofline roofline = floor.roofline(offer.outline);
        menu.for_schedules(offer, [&](GemmMenu::Schedule schedule) {
          ++mappings;
          const Mapping mapping = menu.mapping(offer, schedule);
          const bool cut = mapping.split > 1 || mapping.stream_k == true;
          const Seconds highest =
              std::max({floor.of(menu.tile(tile)),
                        cut ? roofline.even + floor.of(gemm.reduction(mapping.split)) : roofline.whole,
                        floor.pipelined(menu.outline(offer, schedule))});
          const double ratio = highest / Trial(gemm.declare(mapping), caches, device).estimate();
          if (ratio > 1.002) FAIL_CHECK(describe(mapping) << " is under a floor, by a factor of " << ratio);
        });
      }
    }
  });
  CHECK(mappings > 2000);
}

TEST_CASE("the ranking starts with the fastest of all mappings, and goes on in order") {
  for_random_gemms(40, [](const GemmKernel& gemm, const Residency& caches, const Device& device) {
    Seconds fastest = kNever;
    for (const auto& [mapping, outline] : GemmMenu(gemm, {}).all())
      fastest = std::min(fastest, Trial(gemm.declare(mapping), caches, device).estimate());
    Ranking ranking(gemm, {}, caches, device);
    Seconds last;
    while (const std::optional<Timed> next = ranking.next()) {
      CHECK(next->time.value == Trial(gemm.declare(next->mapping), caches, device).estimate().value);
      if (!last) CHECK(next->time / fastest <= 1.002);
      CHECK(last / next->time <= 1.002);
      last = next->time;
    }
    CHECK(last >= fastest * 0.5);
  });
}

TEST_CASE("the queue settles where its length and the memory's utilisation agree") {
  Draws draws(7);
  for (int draw = 0; draw < 200; ++draw) {
    const Queue queue{{1 + draws.unit()}, {0.01 * draws.unit()}, {0.01 * draws.unit()}};
    const Seconds floor = queue.busy * (1.01 + draws.unit());
    const double waits = as_double(draws.size(1, 1000));
    const auto path_at = [&](Seconds latency) { return longer({floor}, Path{latency, 1} * waits); };
    const auto [latency, time] = settle(queue, path_at(queue.idle_latency).time, path_at);
    const double utilisation = queue.busy / time;
    CHECK(time.value == path_at(latency).time.value);
    CHECK(latency.value ==
          within(1e-4, (queue.idle_latency + queue.wait_scale * (utilisation / (1 - utilisation))).value));
  }
}

TEST_CASE("each block goes to the lane that frees first") {
  Draws draws(8);
  for (int draw = 0; draw < 50; ++draw) {
    Grid grid{.repeats = draws.size(1, 5)};
    for (Count kind = draws.size(1, 9); kind > 0; --kind)
      grid.classes.push_back({draws.size(1, 60), as_double(draws.size(1, 12))});
    const BlockSlots slots{draws.size(1, 30), draws.size(1, 4)};
    std::vector<double> busy(static_cast<std::size_t>(slots.cores * slots.per_core));
    const std::vector<DispatchedBlock> dispatched = dispatch_blocks(grid, slots, 0.5);
    CHECK(as_double(dispatched.size()) == grid.blocks());
    for (const DispatchedBlock& block : dispatched) {
      const auto first = std::ranges::min_element(busy);
      if (block.slot != first - busy.begin()) FAIL("lane " << block.slot << " was not the first to free");
      *first += block.iterations + 0.5;
    }
  }
}

TEST_CASE("a run too large for its level of detail names one that would do") {
  const auto refusal = [](const char* words, const char* remedy) {
    CHECK_THROWS_WITH(simulate_words(words), Says("tasks, and the limit") && Says(remedy));
  };
  refusal("gemm hw=h100 m=65536 n=65536 k=65536 detail=steps", "--detail blocks would do");
  refusal("gemm hw=h100 m=1000000 n=1000000 k=64 detail=steps", "--detail folded would do");
  refusal("gemm hw=h100 m=1000000 n=1000000 k=64 detail=blocks", "--detail folded would do");
  // No one kernel is too large here.
  CHECK_THROWS_WITH(
      simulate_words(
          "generate model=llama-3-8b hw=h100 batch=512 seq=1 context=150000 out_len=50000 detail=steps"),
      Says("the limit for a run"));
}

TEST_CASE("a kernel's tasks are counted as the engine ran them") {
  const auto tasks = [](const char* detail) {
    return sim_of("gemm hw=a100 m=512 n=512 k=1024 tile_m=128 tile_n=128 tile_k=64 split=1 detail={}", detail)
        .ops()
        .front()
        .kernels.front()
        .tasks;
  };
  CHECK(tasks("folded") == 3);
  CHECK(tasks("blocks") == 16 * 3);
  // A start; then each block's 16 loads, products and issue of loads, its epilogue and its store.
  CHECK(tasks("steps") == 1 + 16 * (16 * 3 + 2));
}
