#include "serving/ledger.hpp"

namespace tilesim::serving {
namespace {

constexpr std::size_t kPercents = 100;

// Between neighbours, as NumPy and so the engines' benchmarks take percentiles.
Distribution distribution_of(std::vector<Seconds> times) {
  if (times.empty()) return {};
  std::ranges::sort(times, {}, &Seconds::value);
  Distribution found{std::accumulate(times.begin(), times.end(), Seconds{}) / as_double(times.size())};
  for (std::size_t percent = 0; percent <= kPercents; ++percent) {
    const double place = product(times.size() - 1, percent) / kPercents;
    const auto below = static_cast<std::size_t>(place);
    const Seconds above = times[std::min(below + 1, times.size() - 1)];
    found.percentiles.push_back(times[below] + (above - times[below]) * (place - as_double(below)));
  }
  return found;
}

// A server that keeps up works its queue off again. One that does not makes each request wait longer than the
// last.
std::string overload_of(const Served& served) {
  constexpr std::size_t kParts = 5;
  const std::vector<ServedRequest>& requests = served.requests;
  const std::size_t part = requests.size() / kParts;
  if (part < 2) return "";
  const auto wait_in = [&](std::size_t first) {
    std::vector<Seconds> waits;
    for (const ServedRequest& one : std::span(requests).subspan(first, part))
      waits.push_back(one.started - one.sent);
    return distribution_of(std::move(waits)).percentiles[kPercents / 2];
  };
  const Seconds span = requests.back().sent;
  const Seconds late = wait_in(requests.size() - part);
  const Seconds middle = wait_in(requests.size() / 2 - part / 2);
  if (!span || late < span * 0.05 || late < middle * 1.25) return "";
  return fmt::format(
      "the server cannot keep up: {} requests arrive a second and it finishes {}, so the last ones queue for "
      "{}",
      rounded_text(as_double(requests.size()) / span.value),
      rounded_text(as_double(requests.size()) / served.time.value), rounded_text(late));
}

}  // namespace

Distribution GapHistogram::distribution() const {
  Class all;
  for (const Class& one : classes_) all = {all.count + one.count, all.sum + one.sum};
  if (all.count == 0) return {};
  Distribution found{all.sum / all.count};
  double passed = 0;
  for (const Class& one : classes_) {
    passed += one.count;
    while (one.count > 0 && found.percentiles.size() <= kPercents &&
           passed * kPercents >= product(all.count, found.percentiles.size()))
      found.percentiles.push_back(one.sum / one.count);
  }
  found.percentiles.resize(kPercents + 1, found.percentiles.back());
  return found;
}

void sum_up(Served& served, const ServingLoad& load) {
  std::vector<Seconds> ttfts;
  std::vector<Seconds> tpots;
  std::vector<Seconds> latencies;
  for (const ServedRequest& request : served.requests) {
    ttfts.push_back(request.ttft());
    latencies.push_back(request.latency());
    if (request.out_len > 1) tpots.push_back(request.tpot());
    served.time = max(served.time, request.end);
    served.prompt_tokens += as_double(request.seq);
    served.output_tokens += as_double(request.out_len);
    served.cached_tokens += as_double(request.cached_tokens);
    served.preemptions += request.preemptions;
    if ((load.max_ttft && request.ttft() > load.max_ttft) ||
        (load.max_tpot && request.tpot() > load.max_tpot))
      continue;
    ++served.good_requests;
    served.good_tokens += as_double(request.out_len);
  }
  served.ttft = distribution_of(std::move(ttfts));
  served.tpot = distribution_of(std::move(tpots));
  served.latency = distribution_of(std::move(latencies));
  if (load.concurrency > 0) return;
  if (const std::string overload = overload_of(served); !overload.empty())
    served.refusal = served.warnings.emplace_back(overload);
}

}  // namespace tilesim::serving
