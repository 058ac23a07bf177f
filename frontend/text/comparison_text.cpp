// `compare`, for people.
#include "frontend/text/answer_text.hpp"
#include "frontend/text/text_table.hpp"
#include "frontend/words/words.hpp"

namespace tilesim {
namespace {

const Hardware& hardware_of(const Comparison::Run& run) { return run.answer.setup.device.hardware; }
const Metrics& total_of(const Comparison::Run& run) { return run.answer.outcome.result.total; }
std::string letter_of(std::size_t run) {
  return run < 26 ? std::string(1, static_cast<char>('A' + run)) : std::to_string(run + 1);
}

std::string servers_text(const Comparison& comparison) {
  const Answer& first = comparison.runs.front().answer;
  TextTable table({"", "run", ">tokens/s", ">TTFT", ">TPOT",
                   fmt::format(">speed-up in {}", name_of(first.run.load.metric)), ">energy a token"});
  for (std::size_t index = 0; const auto& [label, answer] : comparison.runs) {
    const Outcome& outcome = answer.outcome;
    table.add({letter_of(index++), label, rounded_text(answer.tokens() / outcome.result.total.time.value),
               rounded_text(outcome.first_token),
               answer.time_per_token() ? rounded_text(*answer.time_per_token()) : "-",
               fmt::format("{:.2f}x", first.outcome.compared_time() / outcome.compared_time()),
               rounded_text(outcome.energy / answer.tokens())});
  }
  return table.text();
}

std::string runs_text(const Comparison& comparison) {
  if (comparison.runs.front().answer.outcome.served) return servers_text(comparison);
  const bool several = std::ranges::any_of(
      comparison.runs, [](const Comparison::Run& run) { return run.answer.run.devices > 1; });
  TextTable table({"", "run", ">time", ">speed-up", "bound", several ? ">energy of all devices" : ">energy",
                   ">clock", "fits"});
  for (std::size_t index = 0; index < comparison.runs.size(); ++index) {
    const Comparison::Run& run = comparison.runs[index];
    const Metrics& total = total_of(run);
    table.add({letter_of(index), run.label, rounded_text(total.time),
               fmt::format("{:.2f}x", total_of(comparison.runs.front()).time / total.time),
               std::string(total.bound(hardware_of(run))), rounded_text(run.answer.outcome.energy),
               rounded_text(run.answer.outcome.result.clock), run.answer.capacity.fits ? "yes" : "NO"});
  }
  return table.text();
}

// The figures of one operator, or of the whole, in each of the runs that are `shown`.
std::vector<std::string> compared_cells(const Comparison& comparison, const std::vector<std::size_t>& shown,
                                        const std::optional<std::string>& name) {
  constexpr std::size_t kLongestName = 36;
  const auto metrics_in = [&](std::size_t run) -> const Metrics* {
    if (!name) return &total_of(comparison.runs[run]);
    const OpResult* op = comparison.op(run, *name);
    return op != nullptr ? &op->metrics : nullptr;
  };
  std::vector<std::string> cells{elided(name.value_or("total"), kLongestName)};
  const Metrics* before = metrics_in(0);
  const std::string_view was = before != nullptr ? before->bound(hardware_of(comparison.runs.front())) : "";
  for (const std::size_t run : shown) {
    const Metrics* own = metrics_in(run);
    const std::string_view bound = own != nullptr ? own->bound(hardware_of(comparison.runs[run])) : "";
    const bool both = before != nullptr && own != nullptr && before->time && own->time;
    cells.push_back(own != nullptr ? rounded_text(own->time) : "-");
    if (run > 0) cells.push_back(both ? fmt::format("{:.2f}x", before->time / own->time) : "-");
    cells.push_back(both && bound != was ? fmt::format("{} -> {}", was, bound) : std::string(bound));
  }
  return cells;
}

TextTable compared_operators(const Comparison& comparison, const std::vector<std::size_t>& shown) {
  std::vector<std::string> headings{"operator", ">A", "bound"};
  for (const std::size_t run : shown) {
    if (run > 0) headings.insert(headings.end(), {'>' + letter_of(run), ">speed-up", "bound"});
  }
  TextTable table(headings);
  for (const std::string& name : comparison.operators) table.add(compared_cells(comparison, shown, name));
  table.add_rule();
  table.add(compared_cells(comparison, shown, std::nullopt));
  return table;
}

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  std::string out =
      wrapped("A is " + title_of(comparison.runs.front().answer)) + '\n' + runs_text(comparison);
  // Each table has the baseline, and as many other runs as fit beside it.
  std::vector<std::size_t> shown{0};
  for (std::size_t run = 1; run < comparison.runs.size(); ++run) {
    shown.push_back(run);
    if (shown.size() == 2 || compared_operators(comparison, shown).width() <= kLineWidth) continue;
    shown.pop_back();
    out += '\n' + compared_operators(comparison, shown).text();
    shown = {0, run};
  }
  return out + '\n' + compared_operators(comparison, shown).text();
}

}  // namespace tilesim
