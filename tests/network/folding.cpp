// Folded flows on SimGrid against the same flows, unfolded, on tilesim's own engine.
#include "cluster.hpp"
#include "hw_models/devices/system_layout.hpp"
#include "running.hpp"
#include "sim/engine.hpp"

namespace tilesim {
namespace {

double unfolded_time(const sim::Flows& flows) {
  sim::TaskGraph graph;
  for (const sim::Link& link : flows.links()) graph.network().add_resource(link.capacity.value);
  for (const sim::Flows::Flow& flow : flows.flows()) {
    std::vector<sim::Usage> usages;
    for (const sim::LinkId link : flows.route(flow)) usages.push_back({link, 1});
    const sim::RouteId route = graph.network().add_route(usages);
    for (Count copy = 0; copy < flow.copies; ++copy)
      graph.add_task({.route = route, .work = flow.bytes.value});
  }
  return sim::to_seconds(sim::run(graph)).value;
}

constexpr std::array<double, 1> kWhole{1};

}  // namespace

TEST_CASE("folding changes no time") {
  Draws draws(11);
  for (int trial = 0; trial < 30; ++trial) {
    // Devices round a circle, with a link each, a link for every few, and one for all.
    const auto few = static_cast<sim::LinkId>(draws.one_of({2, 3, 4}));
    const sim::LinkId devices = few * static_cast<sim::LinkId>(draws.one_of({2, 3, 5}));
    sim::Flows flows;
    for (const sim::LinkId count : {devices, devices / few, 1U}) {
      const Bandwidth capacity{1e9 * as_double(draws.size(2, 8)) / count};
      for (sim::LinkId link = 0; link < count; ++link) flows.add_link({capacity});
    }
    for (sim::LinkId shift = 1; shift < 4; ++shift) {
      const Bytes bytes{as_double(draws.size(1'000'000, 100'000'000))};
      const Count copies = draws.one_of({1, 1, 3});
      for (sim::LinkId from = 0; from < devices; ++from) {
        std::vector<sim::LinkId> route{from, (from + shift) % devices};
        if (route[0] / few != route[1] / few) route.push_back(devices + from / few);
        if (shift == 2) route.push_back(devices + devices / few);
        flows.add_flow(bytes, route, copies);
      }
    }
    const bool symmetric = trial % 3 > 0;
    if (!symmetric) flows.add_flow(Bytes{5e7}, std::array{0U});
    const sim::FoldedFlows folded = sim::fold(flows);
    if (symmetric) CHECK(folded.flows.size() <= 3 * few);
    CHECK(sim::drain_time(folded, kWhole).value == Approx(unfolded_time(flows)).epsilon(1e-4));
  }
}

TEST_CASE("more unlike flows than SimGrid can take, and flows of no bytes, still end") {
  sim::Flows flows;
  const std::array route{flows.add_link({Bandwidth{1e9}})};
  flows.add_flow(Bytes{0}, route);
  CHECK(sim::drain_time(sim::fold(flows), kWhole).value == 0);
  for (int flow = 1; flow <= 4500; ++flow) flows.add_flow(Bytes{1e3 * flow}, route);
  CHECK(sim::drain_time(sim::fold(flows), kWhole).value == Approx(1e3 * 4500 * 4501 / 2 / 1e9).epsilon(1e-4));
}

TEST_CASE("an all-to-all with no symmetry is timed closely by its busiest link") {
  const System pod = Cluster("tpu-v5e").setup.device.system;
  const Count devices = 53;
  std::vector<Transfer> transfers;
  for (Count from = 0; from < devices; ++from) {
    for (Count shift = 1; shift < devices; ++shift)
      transfers.push_back({from, (from + shift) % devices, Bytes{1e6}});
  }
  const sim::Flows flows = SystemLayout(pod, Bandwidth{180e9}, devices).route(transfers).flows;
  const sim::FoldedFlows folded = sim::fold(flows);
  REQUIRE(folded.flows.size() > 2000);
  CHECK(sim::drain_time(folded, kWhole).value == Approx(unfolded_time(flows)).epsilon(0.03));
}

}  // namespace tilesim
