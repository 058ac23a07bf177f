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
  TextTable table({"", "run", ">time", ">speed-up", "bound", ">energy", ">clock", "fits"});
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

// Each run's figures of one operator, or of the whole; null where it has none.
std::vector<std::string> compared_cells(const Comparison& comparison, std::string name,
                                        const std::vector<const Metrics*>& runs) {
  std::vector<std::string> cells{std::move(name)};
  const Metrics* before = runs.front();
  const std::string_view was = before != nullptr ? before->bound(hardware_of(comparison.runs.front())) : "";
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const Metrics* own = runs[index];
    const std::string_view bound = own != nullptr ? own->bound(hardware_of(comparison.runs[index])) : "";
    const bool both = before != nullptr && own != nullptr && before->time && own->time;
    cells.push_back(own != nullptr ? rounded_text(own->time) : "-");
    if (index > 0) cells.push_back(both ? fmt::format("{:.2f}x", before->time / own->time) : "-");
    cells.push_back(both && bound != was ? fmt::format("{} -> {}", was, bound) : std::string(bound));
  }
  return cells;
}

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  std::string out = fmt::format("A is {}\n\n", title_of(comparison.runs.front().answer));
  out += runs_text(comparison);
  std::vector<std::string> headings{"operator", ">A", "bound"};
  std::vector<const Metrics*> totals;
  for (const Comparison::Run& run : comparison.runs) {
    if (!totals.empty())
      headings.insert(headings.end(), {'>' + letter_of(totals.size()), ">speed-up", "bound"});
    totals.push_back(&total_of(run));
  }
  TextTable table(headings);
  for (const std::string& name : comparison.operators) {
    std::vector<const Metrics*> metrics;
    for (std::size_t run = 0; run < comparison.runs.size(); ++run) {
      const OpResult* op = comparison.op(run, name);
      metrics.push_back(op != nullptr ? &op->metrics : nullptr);
    }
    table.add(compared_cells(comparison, name, metrics));
  }
  table.add_rule();
  table.add(compared_cells(comparison, "total", totals));
  out += '\n';
  return out + table.text();
}

}  // namespace tilesim
