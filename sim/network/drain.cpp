#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "sim/network/flows.hpp"
#include "sim/network/worker.hpp"
#include "support/memo.hpp"

namespace tilesim::sim {
namespace {

// SimGrid does not cope with many more at once.
constexpr std::size_t kMostFlows = 2000;
// A flow weighs more on a link by crossing it several times, which SimGrid pays for one by one.
constexpr double kMostCrossings = 4096;
// A job's largest flow and slowest link are scaled to these, far above SimGrid's precision.
constexpr double kLargestFlow = 1e12;
constexpr double kSlowestLink = 1e9;

// How many flows one crossing of each link stands for; 0 if none crosses it.
std::vector<double> crossing_units(std::size_t links, std::span<const FoldedFlows::Flow> flows) {
  std::vector<Count> common(links);
  std::vector<Count> most(links);
  for (const FoldedFlows::Flow& flow : flows) {
    for (const auto& [link, count] : flow.crossings) {
      common[link] = std::gcd(common[link], count);
      most[link] = std::max(most[link], count);
    }
  }
  std::vector<double> units(links);
  for (std::size_t link = 0; link < links; ++link)
    units[link] = std::max(as_double(common[link]), as_double(most[link]) / kMostCrossings);
  return units;
}

double run_job(const std::string& job) {
  const protocol::Message answer = ask_worker(protocol::kDrain, job);
  if (answer.word != protocol::kDone) throw WorkerError("SimGrid could not time the flows: " + answer.body);
  double end = 0;
  if (!(protocol::reader(answer.body) >> end) || !(end > 0))
    throw WorkerError("the network worker's answer is not a time");
  return end;
}

Seconds drain_together(std::span<const Link> links, std::span<const FoldedFlows::Flow> flows,
                       std::span<const double> shares) {
  const std::vector<double> units = crossing_units(links.size(), flows);
  std::vector<Bandwidth> capacities;
  std::vector<std::size_t> numbers(links.size());
  for (std::size_t link = 0; link < links.size(); ++link) {
    numbers[link] = capacities.size();
    if (units[link] > 0) capacities.push_back(links[link].capacity * shares[links[link].kind] / units[link]);
  }
  const Bandwidth slowest = std::ranges::min(capacities);
  const Bytes largest = std::ranges::max_element(flows, {}, &FoldedFlows::Flow::bytes)->bytes;

  // The job is its own key, so a remembered time is the very one that SimGrid would give again.
  std::string job = std::to_string(capacities.size());
  for (const Bandwidth capacity : capacities)
    job += fmt::format(" {:.11g}", capacity / slowest * kSlowestLink);
  job += fmt::format("\n{}", flows.size());
  for (const FoldedFlows::Flow& flow : flows) {
    job += fmt::format("\n{} {}", std::max(1LL, std::llround(flow.bytes / largest * kLargestFlow)),
                       flow.crossings.size());
    for (const auto& [link, count] : flow.crossings)
      job +=
          fmt::format(" {} {}", numbers[link], std::max(1LL, std::llround(as_double(count) / units[link])));
  }
  static Memo<double> ends;
  return largest / slowest * (*ends.get(job, [&] { return run_job(job); }) * kSlowestLink / kLargestFlow);
}

// Where no link carries two classes of flow, each runs at the rate of its slowest link throughout.
std::optional<Seconds> drain_apart(const FoldedFlows& flows, std::span<const double> shares) {
  std::vector<bool> taken(flows.links.size());
  Seconds longest;
  for (const FoldedFlows::Flow& flow : flows.flows) {
    for (const auto& [link, count] : flow.crossings) {
      if (taken[link]) return std::nullopt;
      taken[link] = true;
      longest = max(longest, flow.bytes * as_double(count) /
                                 (flows.links[link].capacity * shares[flows.links[link].kind]));
    }
  }
  return longest;
}

std::vector<FoldedFlows::Flow> on_busiest_link(const FoldedFlows& flows, std::span<const double> shares) {
  std::vector<Seconds> busy(flows.links.size());
  for (const FoldedFlows::Flow& flow : flows.flows) {
    for (const auto& [link, count] : flow.crossings)
      busy[link] +=
          flow.bytes * as_double(count) / (flows.links[link].capacity * shares[flows.links[link].kind]);
  }
  const auto busiest = static_cast<LinkId>(std::ranges::max_element(busy) - busy.begin());
  std::vector<FoldedFlows::Flow> found;
  for (const FoldedFlows::Flow& flow : flows.flows) {
    const auto crossing = std::ranges::find(flow.crossings, busiest, &FoldedFlows::Crossing::link);
    if (crossing != flow.crossings.end()) found.push_back({flow.bytes, {*crossing}});
  }
  return found;
}

}  // namespace

Seconds drain_time(const FoldedFlows& flows, std::span<const double> shares) {
  if (const std::optional<Seconds> time = drain_apart(flows, shares)) return *time;
  if (flows.flows.size() <= kMostFlows) return drain_together(flows.links, flows.flows, shares);
  // Among so many unlike flows the busiest link hardly ever rests, so it alone is timed, a batch at a time.
  const std::vector<FoldedFlows::Flow> crowd = on_busiest_link(flows, shares);
  Seconds total;
  for (std::size_t first = 0; first < crowd.size(); first += kMostFlows)
    total += drain_together(
        flows.links, std::span(crowd).subspan(first, std::min(kMostFlows, crowd.size() - first)), shares);
  return total;
}

}  // namespace tilesim::sim
