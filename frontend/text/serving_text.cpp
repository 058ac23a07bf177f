#include "frontend/text/serving_text.hpp"

#include "frontend/text/text_table.hpp"
#include "frontend/words/words.hpp"
#include "support/unit_text.hpp"

namespace tilesim {
namespace {

std::string waits_text(const Served& served) {
  TextTable table({"", ">mean", ">p50", ">p90", ">p95", ">p99"});
  for (const auto& [name, times] : {std::pair{"Time to first token (TTFT)", &served.ttft},
                                    {"Time per output token (TPOT)", &served.tpot},
                                    {"Gap between tokens (ITL)", &served.itl},
                                    {"Whole request", &served.latency}}) {
    if (times->percentiles.empty()) continue;
    std::vector<std::string> cells{name, rounded_text(times->mean)};
    for (const int percent : kPercentiles)
      cells.push_back(rounded_text(times->percentiles[static_cast<std::size_t>(percent)]));
    table.add(std::move(cells));
  }
  return table.text();
}

std::string device_time_text(const Result& result) {
  std::vector<std::string> shares;
  for (const std::string_view kind : {"prefill", "decode", "host", "idle"}) {
    Seconds time;
    for (const OpResult& op : result.ops) time += op.name.starts_with(kind) ? op.metrics.time : Seconds{};
    if (time)
      shares.push_back(fmt::format("{} {:.1f}%", kind == "host" ? "waiting for the host" : kind,
                                   100 * (time / result.total.time)));
  }
  return join(shares, ", ");
}

std::string cache_text(const Served& served) {
  std::string text = fmt::format("{:.0f}% full at its peak", 100 * served.peak_cache_share);
  if (const Count tokens = served.pools.front().kv_tokens; tokens > 0)
    text = fmt::format("{} tokens, {}", tokens, text);
  if (served.preemptions > 0) text += fmt::format("; {} preemptions", served.preemptions);
  if (served.cached_tokens > 0)
    text += fmt::format("; it had {:.0f}% of the prompts' tokens",
                        100 * served.cached_tokens / served.prompt_tokens);
  return text;
}

}  // namespace

std::string serving_text(const Answer& answer) {
  const Served& served = *answer.outcome.served;
  const ServingLoad& load = answer.run.load;
  const PoolSettings& pool = served.pools.front();
  TextTable summary({"", ""});
  summary.add({"Requests", fmt::format("{} in {}, which is {} a second", served.requests.size(),
                                       rounded_text(served.time),
                                       rounded_text(as_double(served.requests.size()) / served.time.value))});
  if (load.max_ttft || load.max_tpot) {
    summary.add(
        {"Goodput",
         fmt::format("{} tokens a second, from the {:.0f}% of requests that meet the limits",
                     rounded_text(served.good_tokens / served.time.value), 100 * served.attainment())});
  }
  summary.add({"Batch", fmt::format("{} decodes on average; a step takes at most {} requests and {} tokens",
                                    rounded_text(served.mean_batch), pool.max_batch, pool.max_batch_tokens)});
  summary.add({"KV cache", cache_text(served)});
  summary.add(
      {served.pools.size() > 1 ? "Decode pool" : "Device time", device_time_text(answer.outcome.result)});
  summary.add({"Energy", fmt::format("{} a token, at {} for each device",
                                     rounded_text(served.energy / served.output_tokens),
                                     rounded_text(served.energy / served.time / as_double(served.devices)))});
  summary.add({"Cost", fmt::format("${} a million tokens, for making the chips and for their energy",
                                   rounded_text(served.usd_per_million_tokens()))});
  summary.add({"Basis", fmt::format("{}; expect the {} to be off by about {:.0f}%", answer.basis.account,
                                    load.metric == ServingMetric::ttft ? "TTFT" : "TPOT",
                                    answer.basis.expected_error_pct)});
  if (!answer.basis.unmeasured.empty())
    summary.add({"Untried", "no measurement backs " + join(answer.basis.unmeasured, "; ")});
  return fmt::format("{}{}\n{}\n{}", wrapped(title_of(answer)), wrapped(verdict_of(answer)),
                     waits_text(served), summary.text());
}

}  // namespace tilesim
