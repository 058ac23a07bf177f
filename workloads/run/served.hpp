// What became of a server's requests. serving/ finds it; a run only holds it.
#pragma once

#include "workloads/compile/result.hpp"
#include "workloads/passes/capacity.hpp"

namespace tilesim {

// As its client sees it.
struct ServedRequest {
  Seconds sent;
  Seconds started;  // the first step that had it
  Seconds first_token;
  Seconds end;
  Count seq = 0;
  Count out_len = 0;
  Count cached_tokens = 0;  // of its prompt, that the prefix cache had
  Count preemptions = 0;
  Count replica = 0;

  Seconds ttft() const { return first_token - sent; }
  Seconds latency() const { return end - sent; }
  Seconds tpot() const { return out_len > 1 ? (end - first_token) / as_double(out_len - 1) : Seconds{}; }
};

inline constexpr std::array kPercentiles{50, 90, 95, 99};

struct Distribution {
  Seconds mean;
  std::vector<Seconds> percentiles;  // from 0 to 100; none if there were no such times
};

// Of all the replicas together.
struct ServerSample {
  Seconds time;
  Count queued = 0;
  Count running = 0;
  double cache_share = 0;
};

// A pool's settings, with the engine's defaults filled in.
struct PoolSettings {
  std::string hardware;
  Count devices = 0;
  Count max_batch = 0;
  Count max_batch_tokens = 0;
  Count kv_tokens = 0;
};

struct Served {
  std::vector<ServedRequest> requests;
  std::vector<ServerSample> samples;
  std::vector<PoolSettings> pools;  // the one that decodes comes first

  Seconds time;
  Distribution ttft;
  Distribution tpot;
  Distribution itl;
  Distribution latency;
  double prompt_tokens = 0;
  double output_tokens = 0;
  double cached_tokens = 0;
  double prefilled_tokens = 0;  // with those that were computed again
  double good_requests = 0;     // within both limits
  double good_tokens = 0;
  Count preemptions = 0;
  double steps = 0;
  double mean_batch = 0;  // of a rank's steps that decode
  double peak_cache_share = 0;
  Joules energy;
  double usd = 0;  // for the chips' share of their lifetime, and the energy
  Count devices = 0;

  Capacity capacity;
  Result typical;  // the steps that took most time, with their kernels
  std::vector<std::string> warnings;
  std::string refusal;  // the one among them, if any, that says why this is no way to serve the load

  double usd_per_million_tokens() const { return 1e6 * usd / output_tokens; }
  double attainment() const { return good_requests / as_double(requests.size()); }
};

}  // namespace tilesim
