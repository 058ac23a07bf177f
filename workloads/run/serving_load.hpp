// The traffic that a server gets, and how its engines are set up and deployed.
#pragma once

#include <optional>

#include "support/fields.hpp"

namespace tilesim {

// The one time that stands for a run of a server, where it is compared with a measurement or another run.
enum class ServingMetric { latency, ttft, tpot, token };
constexpr auto names_of(ServingMetric /*unused*/) { return names("latency", "ttft", "tpot", "token"); }

enum class Router { least_loaded, round_robin, prefix };
constexpr auto names_of(Router /*unused*/) { return names("least_loaded", "round_robin", "prefix"); }

// A number that is 0 was not given. The meaning of every member is in serving_load.cpp.
struct ServingLoad {
  double length_ratio = 1;
  Count concurrency = 0;
  bool stagger = false;
  double rate = 0;
  double burstiness = 1;
  Count request_count = 0;
  std::string arrivals;
  double speed_up = 1;
  Count shared_prefix = 0;
  Count prefix_count = 1;
  Count seed = 0;

  Count max_batch = 0;
  Count max_batch_tokens = 0;
  double memory_fraction = 0;
  Count kv_tokens = 0;
  std::optional<bool> prefix_cache;
  Count draft_tokens = 0;
  double accept_length = 0;
  std::string drafter;

  Count replicas = 1;
  Router router = Router::least_loaded;
  Count prefill_replicas = 0;
  Count prefill_tp = 0;
  Count prefill_dp = 0;
  Count prefill_ep = 0;
  std::string prefill_hw;

  Seconds max_ttft;
  Seconds max_tpot;
  double lifetime_years = 4;
  double usd_per_kwh = 0.1;
  ServingMetric metric = ServingMetric::latency;
  bool step_cache = true;
};

void add_fields(Fields& fields, ServingLoad& load);

// Whether a run with this key is one of a server.
bool implies_serving(std::string_view key);

}  // namespace tilesim
