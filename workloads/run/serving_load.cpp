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
             "seq and out_len are drawn evenly from this share of themselves up to the whole");
  add_open(fields, "concurrency", load.concurrency, {1, 1 << 20},
           "clients that each send a request when their last has ended; with a rate, the most under way");
  fields.add({"stagger",
              "on cuts each client's first output short, so that equal requests do not run in lockstep",
              [&load](std::string_view text) { load.stagger = parse_flag(text); },
              [&load] { return std::string(load.stagger ? "on" : "off"); }});
  add_open(fields, "rate", load.rate, {1e-6, 1e9}, "requests a second, which arrive at random");
  fields.add("burstiness", load.burstiness, {0.01, 1e6},
             "the shape of the gaps' gamma law: 1 is Poisson, and less is burstier");
  add_open(fields, "request_count", load.request_count, {1, limits::kServedRequests},
           "requests in all; without it, ten for each client, 1000 at a rate, or a file's");
  fields.add("arrivals", load.arrivals,
             "a trace of requests, as Azure, Mooncake, BurstGPT or Vidur publish them");
  fields.add("speed_up", load.speed_up, {1e-6, 1e9}, "plays that trace so many times as fast");
  fields.add("shared_prefix", load.shared_prefix, {0, limits::kServedLength},
             "tokens at the start of each prompt that other prompts have too");
  fields.add("prefix_count", load.prefix_count, {1, 1 << 20}, "different prefixes of that kind");
  fields.add("seed", load.seed, {0, 1e18}, "of the lengths and arrivals");
}

void add_engine_keys(Fields& fields, ServingLoad& load) {
  add_open(fields, "max_batch", load.max_batch, {1, 1 << 20}, "most running requests of each rank");
  add_open(fields, "max_batch_tokens", load.max_batch_tokens, {1, limits::kServedLength},
           "most tokens in a step, and so the size of a chunk of a prompt");
  add_open(fields, "memory_fraction", load.memory_fraction, {0.01, 1}, "the engine's own memory setting");
  add_open(fields, "kv_tokens", load.kv_tokens, {1, 1e12},
           "the size of each rank's KV cache, in place of that");
  add_switch(fields, "prefix_cache", load.prefix_cache, "on or off");
  fields.add("draft_tokens", load.draft_tokens, {0, 64}, "that speculative decoding drafts for each step");
  add_open(fields, "accept_length", load.accept_length, {1, 65},
           "tokens that such a step yields on average, its own included");
  fields.add("drafter", load.drafter, "the model that drafts, if not the model's own MTP layer");
}

void add_deployment_keys(Fields& fields, ServingLoad& load) {
  constexpr Bounds kDevices{1, limits::kDevices};
  fields.add("replicas", load.replicas, kDevices, "copies of the layout, behind a router");
  fields.add("router", load.router, "least_loaded, round_robin, or prefix to go where the prompt is cached");
  fields.add("prefill_replicas", load.prefill_replicas, {0, kDevices.high},
             "of a separate pool for prompts; the other replicas then only decode");
  add_open(fields, "prefill_tp", load.prefill_tp, kDevices,
           "tp of that pool; without any degree, it has the other's");
  add_open(fields, "prefill_dp", load.prefill_dp, kDevices, "dp of that pool");
  add_open(fields, "prefill_ep", load.prefill_ep, kDevices, "ep of that pool");
  fields.add("prefill_hw", load.prefill_hw, "the device of that pool, if it is another");
}

}  // namespace

void add_fields(Fields& fields, ServingLoad& load) {
  add_traffic_keys(fields, load);
  add_engine_keys(fields, load);
  add_deployment_keys(fields, load);
  add_open(fields, "max_ttft", load.max_ttft, {1e-9, 1e9}, "the limit on the time to the first token: 500ms");
  add_open(fields, "max_tpot", load.max_tpot, {1e-9, 1e9}, "the limit on the time per output token: 30ms");
  fields.add("lifetime_years", load.lifetime_years, {1e-3, 100}, "over which a chip's cost is spread");
  fields.add("usd_per_kwh", load.usd_per_kwh, {0, 1e3}, "the price of its energy");
  fields.add("metric", load.metric,
             "the time that is compared: latency, ttft, tpot, or token for 1 / throughput");
  fields.add({"step_cache", "on, or off to simulate every step by itself",
              [&load](std::string_view text) { load.step_cache = parse_flag(text); },
              [&load] { return std::string(load.step_cache ? "on" : "off"); }});
}

bool implies_serving(std::string_view key) {
  return key == "concurrency" || key == "rate" || key == "arrivals";
}

}  // namespace tilesim
