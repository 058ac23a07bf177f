#include "workloads/ops/moe/routing.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "catch.hpp"

using namespace tilesim;

namespace {

Moe routed(Routing routing, Count tokens, Count experts, Count top_k, Count ep = 1) {
  return {.tokens = tokens, .experts = experts, .top_k = top_k, .ep = ep, .routing = routing};
}

template <class Function>
double sum_over_experts(const Moe& moe, const Function& of_tokens) {
  double total = 0;
  for (const ExpertLoad& load : expert_loads(moe)) total += load.experts * of_tokens(load.tokens);
  return total;
}

}  // namespace

TEST_CASE("every routing conserves the token-expert pairs in a few classes") {
  for (const Routing routing : all_values<Routing>()) {
    for (const Count tokens : {1L, 2L, 7L, 100L, 4096L, 1L << 30}) {
      for (const auto& [experts, top_k] : {std::pair{8, 2}, {256, 8}, {4, 4}, {128, 1}, {2, 1}}) {
        const Moe moe = routed(routing, tokens, experts, top_k, 2);
        CAPTURE(name_of(routing), tokens, experts);
        CHECK(expert_loads(moe).size() <= 26);
        CHECK(sum_over_experts(moe, [](double count) { return count; }) ==
              Approx(product(tokens, top_k) / 2));
        CHECK(sum_over_experts(moe, [](double) { return 1; }) == Approx(active_experts(moe)).epsilon(0.01));
        CHECK(expert_loads(moe).back().tokens <= as_double(tokens));
      }
    }
  }
}

TEST_CASE("balanced routing deals the pairs round-robin") {
  const std::vector<ExpertLoad> loads = expert_loads(routed(Routing::balanced, 9, 8, 2));
  REQUIRE(loads.size() == 2);
  CHECK(std::tie(loads[0].experts, loads[0].tokens) == std::tuple(6, 2));
  CHECK(std::tie(loads[1].experts, loads[1].tokens) == std::tuple(2, 3));
  CHECK(active_experts(routed(Routing::balanced, 3, 8, 2)) == 6);
}

TEST_CASE("skew wakes fewer experts and loads the busiest more") {
  const Moe uniform = routed(Routing::uniform, 64, 256, 8);
  const Moe skewed = routed(Routing::skewed, 64, 256, 8);
  CHECK(active_experts(skewed) < 0.8 * active_experts(uniform));
  CHECK(expert_loads(skewed).back().tokens > 4 * expert_loads(uniform).back().tokens);
  CHECK(active_experts(routed(Routing::skewed, 1, 256, 8)) == Approx(8));
}

TEST_CASE("uniform routing pads to as many tiles as drawing the experts does") {
  constexpr int kExperts = 32;
  constexpr int kTrials = 40;
  const auto tiles = [](double count) { return std::ceil(count / 16); };
  std::mt19937 random(1);
  for (const int tokens : {8, 128, 1000}) {
    double drawn = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::vector<double> counts(kExperts);
      std::vector<std::size_t> order(kExperts);
      std::iota(order.begin(), order.end(), 0);
      for (int token = 0; token < tokens; ++token) {
        for (std::size_t choice = 0; choice < 4; ++choice) {
          std::swap(order[choice], order[choice + random() % (kExperts - choice)]);
          ++counts[order[choice]];
        }
      }
      for (const double count : counts) drawn += tiles(count) / kTrials;
    }
    CHECK(sum_over_experts(routed(Routing::uniform, tokens, kExperts, 4), tiles) ==
          Approx(drawn).epsilon(0.03));
  }
}
