#include "workloads/run/serving_load.hpp"

#include "support/limits.hpp"
#include "support/unit_text.hpp"

namespace tilesim {
namespace {

// Until it is given, it prints as nothing.
template <class Value>
void add_open(Fields& fields, const char* key, Value& value, Bounds bounds, std::string_view meaning) {
  Fields one;
  one.add(key, value, bounds, meaning);
  Field field = one.all().front();
  field.print = [&value, print = field.print] { return value == Value{} ? "" : print(); };
  fields.add(std::move(field));
}

void add_switch(Fields& fields, const char* key, std::optional<bool>& value, std::string_view meaning) {
  fields.add({key, meaning, [&value](std::string_view text) { value = parse_flag(text); },
              [&value] {
                return std::string(!value ? "" : *value ? "on" : "off");
              }});
}

void add_traffic_keys(Fields& fields, ServingLoad& load) {
  fields.add("length_ratio", load.length_ratio, {0, 1},
             "prompt and output lengths are drawn uniformly from this share of seq and out_len up to all");
  add_open(fields, "concurrency", load.concurrency, {1, 1 << 20},
           "closed-loop clients, each with one request at a time; with a rate, the most requests in flight");
  fields.add({"stagger",
              "on or off: cuts each client's first output short, so equal requests do not run in lockstep",
              [&load](std::string_view text) { load.stagger = parse_flag(text); },
              [&load] { return std::string(load.stagger ? "on" : "off"); }});
  add_open(fields, "rate", load.rate, {1e-6, 1e9}, "mean requests per second (QPS), which arrive at random");
  fields.add("burstiness", load.burstiness, {0.01, 1e6},
             "shape of the gamma distribution of gaps between arrivals: 1 is Poisson, less is burstier");
  add_open(fields, "request_count", load.request_count, {1, limits::kServedRequests},
           "requests to simulate; if not given, ten per client, 1000 with a rate, or all of a trace");
  fields.add("arrivals", load.arrivals,
             "a trace of requests to replay, in the format of Azure, Mooncake, BurstGPT or Vidur");
  fields.add("speed_up", load.speed_up, {1e-6, 1e9}, "factor by which the trace of arrivals is sped up");
  fields.add("shared_prefix", load.shared_prefix, {0, limits::kServedLength},
             "tokens at the start of each prompt that other prompts have too");
  fields.add("prefix_count", load.prefix_count, {1, 1 << 20},
             "number of different shared prefixes among the prompts");
  fields.add("seed", load.seed, {0, 1e18}, "random seed of the requests' lengths and arrivals");
}

void add_engine_keys(Fields& fields, ServingLoad& load) {
  add_open(fields, "max_batch", load.max_batch, {1, 1 << 20},
           "most requests that each data-parallel rank runs at once, like vLLM's max_num_seqs");
  add_open(fields, "max_batch_tokens", load.max_batch_tokens, {1, limits::kServedLength},
           "most tokens in a step, and so the chunk size of chunked prefill");
  add_open(fields, "memory_fraction", load.memory_fraction, {0.01, 1},
           "share of device memory that the engine may use, like vLLM's gpu_memory_utilization");
  add_open(fields, "kv_tokens", load.kv_tokens, {1, 1e12},
           "tokens that each rank's KV cache holds, in place of the memory fraction");
  add_switch(fields, "prefix_cache", load.prefix_cache,
             "prefix caching, on or off: reuses the KV cache of prompts that begin alike");
  fields.add("draft_tokens", load.draft_tokens, {0, 64},
             "tokens that speculative decoding drafts in each step; 0 for no speculation");
  add_open(fields, "accept_length", load.accept_length, {1, 65},
           "mean tokens that a step of speculative decoding yields, with the target model's own");
  fields.add("drafter", load.drafter,
             "draft model for speculative decoding, such as EAGLE; if not given, the model's MTP layer");
}

void add_deployment_keys(Fields& fields, ServingLoad& load) {
  constexpr Bounds kDevices{1, limits::kDevices};
  fields.add("replicas", load.replicas, kDevices,
             "copies of the model, each with the whole parallel layout, behind a router");
  fields.add("router", load.router,
             "how requests choose a replica: least_loaded, round_robin, or prefix (where it is cached)");
  fields.add("prefill_replicas", load.prefill_replicas, {0, kDevices.high},
             "replicas in a separate prefill pool (disaggregated serving); the others then only decode");
  add_open(fields, "prefill_tp", load.prefill_tp, kDevices,
           "tensor parallelism of the prefill pool; given no degree, it has the decode pool's layout");
  add_open(fields, "prefill_dp", load.prefill_dp, kDevices, "data parallelism of the prefill pool");
  add_open(fields, "prefill_ep", load.prefill_ep, kDevices, "expert parallelism of the prefill pool");
  fields.add("prefill_hw", load.prefill_hw,
             "device of the prefill pool, if it differs from the decode pool's");
}

}  // namespace

void add_fields(Fields& fields, ServingLoad& load) {
  add_traffic_keys(fields, load);
  add_engine_keys(fields, load);
  add_deployment_keys(fields, load);
  add_open(fields, "max_ttft", load.max_ttft, {1e-9, 1e9},
           "limit (SLO) on the time to first token (TTFT), such as 500ms");
  add_open(fields, "max_tpot", load.max_tpot, {1e-9, 1e9},
           "limit (SLO) on the time per output token (TPOT), such as 30ms");
  fields.add("lifetime_years", load.lifetime_years, {1e-3, 100},
             "years over which a chip's cost is spread, for the cost per token");
  fields.add("usd_per_kwh", load.usd_per_kwh, {0, 1e3},
             "price of electricity in dollars per kWh, for the cost per token");
  fields.add("metric", load.metric,
             "time by which servers are compared: latency, ttft, tpot, or token for 1 / throughput");
  fields.add({"step_cache", "on reuses the times of similar steps; off simulates every step, which is slower",
              [&load](std::string_view text) { load.step_cache = parse_flag(text); },
              [&load] { return std::string(load.step_cache ? "on" : "off"); }});
}

bool implies_serving(std::string_view key) {
  return key == "concurrency" || key == "rate" || key == "arrivals";
}

}  // namespace tilesim
