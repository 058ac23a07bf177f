#include "sim/network/platform.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "sim/network/worker.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/memo.hpp"

namespace tilesim::sim {
namespace {

// SimGrid's parser has its DTD compiled in and fetches nothing, but it insists on these very words.
constexpr std::string_view kDocumentType = R"(<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">)";

// Keeps the line ends, so that SimGrid's complaints name the right lines.
void blank_out(std::string& text, std::string_view open, std::string_view close) {
  for (std::size_t from = text.find(open); from != std::string::npos; from = text.find(open, from)) {
    const std::size_t to = text.find(close, from);
    if (to == std::string::npos) return;
    for (; from < to + close.size(); ++from) {
      if (text[from] != '\n') text[from] = ' ';
    }
  }
}

PlatformRoutes decode(const std::string& body, std::size_t pairs) {
  std::istringstream in = protocol::reader(body);
  PlatformRoutes found;
  in >> found.hosts;
  found.routes.resize(pairs);
  std::size_t links_needed = 0;
  for (PlatformRoutes::Route& route : found.routes) {
    std::size_t hops = 0;
    in >> route.latency.value >> hops;
    for (LinkId link = 0; route.links.size() < hops && in >> link;) {
      route.links.push_back(link);
      links_needed = std::max<std::size_t>(links_needed, link + std::size_t{1});
    }
  }
  std::size_t links = 0;
  in >> links;
  for (PlatformRoutes::Link link; found.links.size() < links && in >> link.bandwidth.value >> link.shared;)
    found.links.push_back(link);
  if (!in || links < links_needed) throw WorkerError("the network worker's answer is not a list of routes");
  return found;
}

}  // namespace

Platform read_platform(const std::string& path) {
  Platform platform{path, read_text(path)};
  blank_out(platform.text, "<!--", "-->");
  // Settings could swap SimGrid's models, load its plugins or make it write files. Only routes are wanted.
  blank_out(platform.text, "<config", "</config>");
  if (platform.text.find("<config") != std::string::npos)
    throw InputError("{}: a <config> lacks its </config>", path);
  blank_out(platform.text, "<!DOCTYPE", ">");
  const std::size_t root = platform.text.find("<platform");
  if (root == std::string::npos)
    throw InputError("{}: is not a SimGrid platform: it has no <platform>", path);
  platform.text.insert(root, kDocumentType);
  return platform;
}

Count count_hosts(const Platform& platform) {
  static Memo<Count> counts;
  return *counts.get(platform.text, [&] { return find_routes(platform, {}).hosts; });
}

PlatformRoutes find_routes(const Platform& platform, std::span<const std::pair<Count, Count>> pairs) {
  std::string job = std::to_string(pairs.size());
  for (const auto& [from, to] : pairs) job += fmt::format(" {} {}", from, to);
  const protocol::Message answer = ask_worker(protocol::kRoutes, job + '\n' + platform.text);
  if (answer.word != protocol::kDone)
    throw InputError("{}: SimGrid refuses it: {}", platform.path, answer.body);
  return decode(answer.body, pairs.size());
}

}  // namespace tilesim::sim
