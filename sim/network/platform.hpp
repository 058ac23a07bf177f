// A SimGrid platform file, as SimGrid reads and routes it.
#pragma once

#include <string>
#include <utility>

#include "sim/network/flows.hpp"

namespace tilesim::sim {

struct Platform {
  std::string path;
  std::string text;
};

struct PlatformRoutes {
  struct Link {
    Bandwidth bandwidth;
    bool shared = true;  // or else every flow has all of it
  };
  struct Route {
    Seconds latency;
    std::vector<LinkId> links;
  };

  Count hosts = 0;
  std::vector<Link> links;
  std::vector<Route> routes;
};

// Does not start the worker, so whether SimGrid accepts the file shows only on first use.
Platform read_platform(const std::string& path);

// These throw InputError if SimGrid refuses the file. Hosts are numbered in the order of their names, with
// "gpu2" before "gpu10".
Count count_hosts(const Platform& platform);
PlatformRoutes find_routes(const Platform& platform, std::span<const std::pair<Count, Count>> pairs);

}  // namespace tilesim::sim
