#include "frontend/json/serving_json.hpp"

#include "serving/closed_loops.hpp"

namespace tilesim {
namespace {

std::array<std::pair<const char*, const Distribution*>, 4> distributions_of(const Served& served) {
  return {{{"ttft_us", &served.ttft},
           {"tpot_us", &served.tpot},
           {"itl_us", &served.itl},
           {"latency_us", &served.latency}}};
}

Json mean_or_null(const Distribution& times) {
  return times.percentiles.empty() ? Json() : Json(in_microseconds(times.mean));
}

}  // namespace

Json serving_json(const Served& served) {
  const double seconds = served.time.value;
  Json json{{"itl_us", mean_or_null(served.itl)}, {"latency_us", mean_or_null(served.latency)}};
  for (const auto& [key, times] : distributions_of(served)) {
    for (const int percent : kPercentiles) {
      json["percentiles"][key][fmt::format("p{}", percent)] =
          times->percentiles.empty()
              ? Json()
              : Json(in_microseconds(times->percentiles[static_cast<std::size_t>(percent)]));
    }
  }
  json.update({{"completed", served.requests.size()},
               {"preemptions", served.preemptions},
               {"prompt_tokens", exact_number(served.prompt_tokens)},
               {"output_tokens", exact_number(served.output_tokens)},
               {"cached_tokens", exact_number(served.cached_tokens)},
               {"prefilled_tokens", exact_number(served.prefilled_tokens)},
               {"requests_per_s", as_double(served.requests.size()) / seconds},
               {"tokens_per_s_per_device", served.output_tokens / seconds / as_double(served.devices)},
               {"goodput_tokens_per_s", served.good_tokens / seconds},
               {"slo_attainment", served.attainment()},
               {"mean_power_w", served.energy.value / seconds / as_double(served.devices)},
               {"usd_per_million_tokens", served.usd_per_million_tokens()},
               {"steps", exact_number(served.steps)},
               {"mean_batch", served.mean_batch},
               {"peak_cache_share", served.peak_cache_share},
               {"feasible", served.refusal.empty()}});
  for (const PoolSettings& pool : served.pools) {
    json["pools"].push_back({{"hw", pool.hardware},
                             {"devices", pool.devices},
                             {"max_batch", pool.max_batch},
                             {"max_batch_tokens", pool.max_batch_tokens},
                             {"kv_tokens", pool.kv_tokens}});
  }
  return json;
}

Json serving_pictures_json(const Answer& answer, Progress progress) {
  const Served& served = *answer.outcome.served;
  Json json;
  for (const serving::CurvePoint& point : serving::throughput_curve(answer.run, answer.setup, progress)) {
    json["curve"].push_back({{"concurrency", point.concurrency},
                             {"tokens_per_s_per_device", point.tokens_per_s_per_device},
                             {"ttft_us", in_microseconds(point.ttft)},
                             {"tpot_us", in_microseconds(point.tpot)}});
  }
  for (const auto& [key, times] : distributions_of(served)) {
    for (const Seconds time : times->percentiles) json["distributions"][key].push_back(in_microseconds(time));
  }
  for (const ServerSample& sample : served.samples) {
    json["samples"]["time_us"].push_back(in_microseconds(sample.time));
    json["samples"]["queued"].push_back(sample.queued);
    json["samples"]["running"].push_back(sample.running);
    json["samples"]["cache_share"].push_back(sample.cache_share);
  }
  return json;
}

std::string requests_csv(const Served& served) {
  std::string text =
      "request,sent_s,seq,out_len,replica,queued_us,ttft_us,tpot_us,latency_us,cached_tokens,preemptions\n";
  for (std::size_t number = 0; const ServedRequest& one : served.requests) {
    text += fmt::format("{},{:.9f},{},{},{},{:.3f},{:.3f},{},{:.3f},{},{}\n", ++number, one.sent.value,
                        one.seq, one.out_len, one.replica, in_microseconds(one.started - one.sent),
                        in_microseconds(one.ttft()),
                        one.out_len > 1 ? fmt::format("{:.3f}", in_microseconds(one.tpot())) : "",
                        in_microseconds(one.latency()), one.cached_tokens, one.preemptions);
  }
  return text;
}

}  // namespace tilesim
