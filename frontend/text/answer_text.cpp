#include "frontend/text/answer_text.hpp"
#include "frontend/text/operators_text.hpp"
#include "frontend/text/serving_text.hpp"
#include "frontend/text/text_table.hpp"
#include "frontend/words/words.hpp"

namespace tilesim {
namespace {

void add_training(TextTable& table, const Answer& answer) {
  const Trained& trained = *answer.outcome.trained;
  table.add({"MFU", fmt::format("{:.1f}% of the {} peak", 100 * trained.mfu, name_of(answer.peak_dtype()))});
  std::vector<std::string> shares;
  for (const Spent kind : all_values<Spent>()) {
    const double share = trained.spent[kind] / answer.outcome.result.total.time;
    if (kind != Spent::useful && share >= 0.0005)
      shares.push_back(fmt::format("{} {:.1f}%", spent_in_words(name_of(kind)), 100 * share));
  }
  table.add({"Lost to", join(shares, ", ")});
  if (answer.run.training.tokens == 0) return;
  constexpr Joules kMegawattHour{3.6e9};
  table.add(
      {"In all",
       fmt::format("{} days and {} MWh in the devices, for {:g} tokens", rounded_text(answer.training_days()),
                   rounded_text(answer.training_energy() / kMegawattHour), answer.run.training.tokens)});
}

void add_time(TextTable& table, const Answer& answer) {
  const Metrics& total = answer.outcome.result.total;
  std::string time =
      fmt::format("{}, bound by {}", rounded_text(total.time), total.bound(answer.setup.device.hardware));
  if (total.flops) time += "; " + rounded_text(total.flops / total.time);
  table.add({"Time", time});
  if (answer.trains()) add_training(table, answer);
  if (!answer.run.model) return;
  if (!answer.run.step.layer) {
    std::string tokens = fmt::format("{} a second, {} each", rounded_text(answer.tokens() / total.time.value),
                                     rounded_text(answer.outcome.energy / answer.tokens()));
    if (answer.generates()) tokens += "; the first after " + rounded_text(answer.outcome.first_token);
    if (answer.generates() && answer.time_per_token())
      tokens += ", then one every " + rounded_text(*answer.time_per_token());
    table.add({"Tokens", tokens});
  }
  if (answer.trains()) return;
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
    std::string text = fmt::format("{} of {}: weights {}", rounded_text(held.total()),
                                   rounded_text(level.capacity), rounded_text(held.roles[Role::weights]));
    text += answer.trains()
                ? fmt::format(", gradients {}, optimizer {}", rounded_text(held.roles[Role::gradients]),
                              rounded_text(held.roles[Role::optimizer]))
                : ", KV cache " + rounded_text(held.roles[Role::kv_cache]);
    text += ", activations " + rounded_text(held.roles[Role::activations]);
    if (held.prefetch) text += ", prefetch buffer " + rounded_text(held.prefetch);
    if (held.reserve) text += ", reserve " + rounded_text(held.reserve);
    table.add({index == hardware.caches() ? "Memory" : "In " + level.name, text});
  }
  std::string verdict = capacity.fits ? "yes" : "NO";
  const bool whole_model = answer.has_headroom() && !answer.run.step.layer;
  const Count max_batch = whole_model ? answer.max_batch() : 0;
  const Count max_context = whole_model ? answer.max_context() : 0;
  if (max_batch + max_context > 0) {
    verdict += fmt::format("; there is room for batch {}", max_batch);
    if (max_context < kMaxLength) verdict += fmt::format(", or for {} tokens a sequence", max_context);
  }
  table.add({"Fits", verdict});
}

}  // namespace

std::string answer_text(const Answer& answer, bool wide) {
  if (answer.outcome.served) return serving_text(answer);
  TextTable summary({"", ""});
  add_time(summary, answer);
  summary.add({"Energy", energy_text(answer)});
  add_memory_rows(summary, answer);
  summary.add({"Basis", fmt::format("{}; expect kernels to be off by about {:.0f}%", answer.basis.account,
                                    answer.basis.expected_error_pct)});
  if (!answer.basis.unmeasured.empty())
    summary.add({"Untried", "no measurement backs " + join(answer.basis.unmeasured, "; ")});
  return wrapped(title_of(answer)) + "\n" + summary.text() + "\n" + operators_text(answer, wide);
}

}  // namespace tilesim
