#include "frontend/text/answer_text.hpp"
#include "frontend/text/serving_text.hpp"
#include "frontend/text/text_table.hpp"
#include "frontend/words/words.hpp"

namespace tilesim {
namespace {

template <Dimension D>
std::string or_dash(Quantity<D> quantity) {
  return quantity.value >= 0.5 ? rounded_text(quantity) : "-";
}

std::string intensity(Flops flops, Bytes bytes) {
  return flops && bytes.value >= 0.5 ? rounded_text((flops / bytes).value) : "-";
}

std::string operators_text(const Answer& answer) {
  const Hardware& hardware = answer.setup.device.hardware;
  const Result& result = answer.outcome.result;
  std::vector<std::string> headings{"operator", ">count", ">time", ">share", ">FLOPs"};
  for (const MemoryLevel& level : hardware.levels) headings.push_back('>' + level.name);
  if (result.total.sent) headings.emplace_back(">link");
  headings.insert(headings.end(), {">FLOP/B", ">ideal", "bound", "mapping"});
  TextTable table(headings);
  const auto add = [&](const std::string& name, const std::string& count, const Metrics& metrics,
                       const std::string& mapping) {
    std::vector<std::string> cells{name, count, rounded_text(metrics.time),
                                   fmt::format("{:.1f}%", 100 * (metrics.time / result.total.time)),
                                   or_dash(metrics.flops)};
    for (std::size_t level = 0; level < hardware.levels.size(); ++level)
      cells.push_back(or_dash(metrics.traffic(level)));
    if (result.total.sent) cells.push_back(or_dash(metrics.sent));
    cells.insert(cells.end(), {intensity(metrics.flops, metrics.traffic(hardware.main_level())),
                               intensity(metrics.flops, metrics.compulsory),
                               std::string(metrics.bound(hardware)), mapping});
    table.add(std::move(cells));
  };
  for (const OpResult& op : result.ops)
    add(op.name, fmt::format("{:.0f}", std::max(1.0, op.count)), op.metrics,
        op.algorithm.empty() ? describe(op.mapping) : std::string(op.algorithm));
  table.add_rule();
  add("total", "", result.total, "");
  std::string out = table.text();
  out += fmt::format("FLOP/B counts the simulated {} traffic; ideal counts each operand once ({} in all).\n",
                     hardware.main_memory().name, rounded_text(result.total.compulsory));
  if (answer.run.model && answer.run.layout.devices() > 1)
    out += "Figures are for one device, the busiest.\n";
  if (answer.generates()) out += "Figures are for all the steps together; mappings are the prefill's.\n";
  return out;
}

void add_time(TextTable& table, const Answer& answer) {
  const Metrics& total = answer.outcome.result.total;
  std::string time =
      fmt::format("{}, bound by {}", rounded_text(total.time), total.bound(answer.setup.device.hardware));
  if (total.flops) time += "; " + rounded_text(total.flops / total.time);
  table.add({"Time", time});
  if (!answer.run.model) return;
  if (!answer.run.step.layer) {
    std::string tokens = fmt::format("{} a second, {} each", rounded_text(answer.tokens() / total.time.value),
                                     rounded_text(answer.outcome.energy / answer.tokens()));
    if (answer.generates()) tokens += "; the first after " + rounded_text(answer.outcome.first_token);
    if (answer.generates() && answer.time_per_token())
      tokens += ", then one every " + rounded_text(*answer.time_per_token());
    table.add({"Tokens", tokens});
  }
  if (const Layout& layout = answer.run.layout; layout.pp > 1) {
    const auto [least, most] = std::ranges::minmax(answer.outcome.stages, {}, &StageResult::busy);
    table.add(
        {"Pipeline", fmt::format("{} {} a stage busy for {} to {}; kept full, it does {} tokens a second",
                                 layout.micro_batches,
                                 layout.micro_batches == 1 ? "micro-batch keeps" : "micro-batches keep",
                                 rounded_text(least.busy), rounded_text(most.busy),
                                 rounded_text(answer.tokens() / answer.outcome.period.value))});
  }
  EnumArray<Component, Seconds> times{};
  for (const OpResult& op : answer.outcome.result.ops) times[op.component] += op.metrics.time;
  std::vector<std::string> shares;
  for (const Component component : all_values<Component>()) {
    if (times[component])
      shares.push_back(fmt::format("{} {:.1f}%", name_of(component), 100 * (times[component] / total.time)));
  }
  table.add({"Parts", join(shares, ", ")});
}

std::string energy_text(const Answer& answer) {
  const Hardware& hardware = answer.setup.device.hardware;
  const Result& result = answer.outcome.result;
  const Watts power = result.total.energy / result.total.time;
  const Hertz ceiling = answer.run.conditions.clock ? answer.run.conditions.clock : hardware.clock;
  std::string text = fmt::format("{} at {} and {}", rounded_text(result.total.energy), rounded_text(power),
                                 rounded_text(result.clock));
  if (result.clock < ceiling * 0.999) text += ", held down by the power limit";
  if (power > hardware.power_limit * 1.01)
    text += fmt::format("; only a short run can draw more than {}", rounded_text(hardware.power_limit));
  return text;
}

void add_memory_rows(TextTable& table, const Answer& answer) {
  const Capacity& capacity = answer.capacity;
  const Hardware& hardware = answer.setup.device.hardware;
  for (std::size_t index = 0; index < hardware.shared_levels().size(); ++index) {
    const MemoryLevel& level = hardware.shared_levels()[index];
    const Holding& held = capacity.held[index];
    if (level.on_chip() && !held.total()) continue;
    std::string text =
        fmt::format("{} of {}: weights {}, KV cache {}, activations {}", rounded_text(held.total()),
                    rounded_text(level.capacity), rounded_text(held.roles[Role::weights]),
                    rounded_text(held.roles[Role::kv_cache]), rounded_text(held.roles[Role::activations]));
    if (held.prefetch) text += ", prefetch buffer " + rounded_text(held.prefetch);
    if (held.reserve) text += ", reserve " + rounded_text(held.reserve);
    table.add({index == hardware.caches() ? "Memory" : "In " + level.name, text});
  }
  std::string verdict = capacity.fits ? "yes" : "NO";
  const bool whole_model = answer.run.model && !answer.run.step.layer;
  const Count max_batch = whole_model ? answer.max_batch() : 0;
  const Count max_context = whole_model ? answer.max_context() : 0;
  if (max_batch + max_context > 0) {
    verdict += fmt::format("; there is room for batch {}", max_batch);
    if (max_context < kMaxLength) verdict += fmt::format(", or for {} tokens a sequence", max_context);
  }
  table.add({"Fits", verdict});
}

}  // namespace

std::string answer_text(const Answer& answer) {
  if (answer.outcome.served) return serving_text(answer);
  std::string out = fmt::format("{}\n\n", title_of(answer));
  out += operators_text(answer);
  out += '\n';

  TextTable summary({"", ""});
  add_time(summary, answer);
  summary.add({"Energy", energy_text(answer)});
  add_memory_rows(summary, answer);
  summary.add({"Basis", fmt::format("{}; expect kernels to be off by about {:.0f}%", answer.basis.account,
                                    answer.basis.expected_error_pct)});
  if (!answer.basis.unmeasured.empty())
    summary.add({"Untried", "no measurement backs " + join(answer.basis.unmeasured, "; ")});
  return out + summary.text();
}

}  // namespace tilesim
