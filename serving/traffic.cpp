#include "serving/traffic.hpp"

#include <boost/random/gamma_distribution.hpp>
#include <boost/random/mersenne_twister.hpp>
#include <boost/random/uniform_int_distribution.hpp>

namespace tilesim::serving {
namespace {

enum class Draw { lengths, gaps, prefixes };

// Boost's distributions, unlike the standard's, give the same numbers with every compiler.
boost::random::mt19937_64 stream_of(const ServingLoad& load, Draw draw) {
  return boost::random::mt19937_64(3 * static_cast<std::uint64_t>(load.seed) + index_of(draw));
}

}  // namespace

std::string Traffic::place_of(std::size_t request) const {
  return path.empty() ? fmt::format("request {}", request + 1)
                      : fmt::format("{}:{}", path, requests[request].line);
}

Traffic draw_traffic(const Step& lengths, const ServingLoad& load) {
  auto sizes = stream_of(load, Draw::lengths);
  auto gaps = stream_of(load, Draw::gaps);
  const auto up_to = [&](Count most) {
    const auto least = std::max<Count>(1, static_cast<Count>(load.length_ratio * as_double(most)));
    return boost::random::uniform_int_distribution<Count>(least, most)(sizes);
  };
  boost::random::gamma_distribution<double> gap(load.burstiness, 1 / load.burstiness);
  Traffic traffic;
  traffic.requests.reserve(static_cast<std::size_t>(load.request_count));
  for (Seconds now; std::ssize(traffic.requests) < load.request_count;) {
    const Count seq = up_to(lengths.seq);
    traffic.requests.push_back({now, seq, up_to(lengths.out_len)});
    if (load.rate > 0) now += Seconds{gap(gaps) / load.rate};
  }
  for (Count client = 0; load.stagger && client < std::min(load.concurrency, load.request_count); ++client) {
    Count& out_len = traffic.requests[static_cast<std::size_t>(client)].out_len;
    out_len = ceil_div(out_len * (client + 1), load.concurrency);
  }
  share_prefixes(traffic, load);
  return traffic;
}

void share_prefixes(Traffic& traffic, const ServingLoad& load) {
  if (load.shared_prefix == 0) return;
  if (!traffic.prefixes.empty()) throw InputError("shared_prefix: {} gives its own prefixes", traffic.path);
  auto choices = stream_of(load, Draw::prefixes);
  traffic.prefixes.assign(static_cast<std::size_t>(load.prefix_count), {kNoPrefix, load.shared_prefix});
  for (Request& request : traffic.requests) {
    const auto chosen = boost::random::uniform_int_distribution<Count>(0, load.prefix_count - 1)(choices);
    if (request.seq >= load.shared_prefix) request.prefix = static_cast<PrefixId>(chosen);
  }
}

}  // namespace tilesim::serving
