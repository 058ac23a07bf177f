#include "catch.hpp"
#include "random_flows.hpp"
#include "reference.hpp"

using namespace tilesim::sim;

TEST_CASE("random flows end when SimGrid says that they do") {
  constexpr unsigned kGraphs = 60;
  std::vector<TaskGraph> graphs;
  graphs.reserve(kGraphs);
  for (unsigned seed = 0; seed < kGraphs; ++seed) graphs.push_back(random_flows(seed, false));
  const std::vector<std::vector<double>> expected = simgrid_ends(graphs);
  for (unsigned seed = 0; seed < kGraphs; ++seed) {
    const std::vector<Ticks> ends = recorded(graphs[seed]).ends;
    for (std::size_t task = 0; task < ends.size(); ++task) {
      CAPTURE(seed, task);
      CHECK(to_seconds(ends[task]).value == Approx(expected[seed][task]).epsilon(1e-6));
    }
  }
}
