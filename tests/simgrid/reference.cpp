// The only file that includes SimGrid, and so the only one that knows its versions apart.
#include "reference.hpp"

#include <map>
#include <simgrid/s4u.hpp>
#include <string>

// After the rest of SimGrid, whose macros it needs.
#include <simgrid/version.h>

namespace tilesim::sim {
namespace {

namespace s4u = simgrid::s4u;

s4u::NetZone* make_zone([[maybe_unused]] s4u::Engine& engine) {
#if SIMGRID_VERSION >= 40000
  return engine.get_netzone_root();
#else
  return s4u::create_full_zone("flows");
#endif
}

s4u::Host* make_host(s4u::NetZone& zone, const std::string& name) {
#if SIMGRID_VERSION >= 40000
  return zone.add_host(name, 1);
#else
  return zone.create_host(name, 1)->seal();
#endif
}

s4u::LinkInRoute make_link(s4u::NetZone& zone, const std::string& name, double bandwidth) {
#if SIMGRID_VERSION >= 40000
  s4u::Link* link = zone.add_link(name, bandwidth);
#else
  s4u::Link* link = zone.create_link(name, bandwidth);
#endif
  return s4u::LinkInRoute(link->seal());
}

void connect(s4u::NetZone& zone, s4u::Host* from, s4u::Host* to, const std::vector<s4u::LinkInRoute>& links) {
#if SIMGRID_VERSION >= 33500
  zone.add_route(from, to, links, false);
#else
  zone.add_route(from->get_netpoint(), to->get_netpoint(), nullptr, nullptr, links, false);
#endif
}

struct Transfer {
  s4u::Host* from;
  s4u::Host* to;
  double bytes;
  double* end;
  s4u::CommPtr comm = nullptr;
};

}  // namespace

std::vector<std::vector<double>> simgrid_ends(std::span<const TaskGraph> graphs) {
  s4u::Engine engine("reference");
  xbt_log_control_set("root.threshold:warning");
  // Plain max-min sharing, with none of TCP's effects.
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"}) {
    s4u::Engine::set_config(setting);
  }
  s4u::NetZone& zone = *make_zone(engine);
  int parts = 0;
  const auto name = [&] { return std::to_string(parts++); };

  // The graphs share no link, so they can run side by side.
  std::vector<std::vector<double>> ends(graphs.size());
  std::multimap<Ticks, Transfer> transfers;
  for (std::size_t index = 0; index < graphs.size(); ++index) {
    const Network& network = graphs[index].network();
    std::vector<s4u::LinkInRoute> shared;
    for (ResourceId resource = 0; resource < network.resources(); ++resource) {
      shared.push_back(make_link(zone, name(), network.capacity(resource)));
    }
    ends[index].resize(graphs[index].tasks().size());
    s4u::Host* from = make_host(zone, name());
    for (double* end = ends[index].data(); const Task& task : graphs[index].tasks()) {
      std::vector<s4u::LinkInRoute> links;
      for (const Usage& usage : network.usages(task.route)) links.push_back(shared[usage.resource]);
      // A cap is a link of the task's own.
      if (const double cap = network.cap(task.route); cap != kUncapped)
        links.push_back(make_link(zone, name(), cap));
      s4u::Host* to = make_host(zone, name());
      connect(zone, from, to, links);
      transfers.emplace(task.latency, Transfer{from, to, task.work, end++});
    }
  }
  zone.seal();
  engine.seal_platform();

  // SimGrid weighs a flow by its latency, so a late task is started late instead.
  for (auto& [start, transfer] : transfers) {
    if (to_seconds(start).value > s4u::Engine::get_clock()) engine.run_until(to_seconds(start).value);
    transfer.comm =
        s4u::Comm::sendto_async(transfer.from, transfer.to, static_cast<std::uint64_t>(transfer.bytes));
  }
  engine.run();
  for (const auto& [start, transfer] : transfers) *transfer.end = transfer.comm->get_finish_time();
  return ends;
}

}  // namespace tilesim::sim
