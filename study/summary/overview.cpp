#include "study/summary/overview.hpp"

#include <algorithm>
#include <map>

#include "study/spec/values.hpp"
#include "study/summary/pareto.hpp"

namespace tilesim {

std::vector<std::string> warnings_of(const Overview& overview) {
  std::vector<std::string> warnings;
  if (overview.failed > 0) {
    warnings.push_back(fmt::format("{} of {} points could not run; their rows say why, under note",
                                   overview.failed, overview.points));
  }
  if (overview.warned > 0) {
    warnings.push_back(fmt::format("{} of {} feasible points have a warning under note; the first: {}",
                                   overview.warned, overview.feasible, overview.first_warning));
  }
  return warnings;
}

Overview overview_of(const Columns& columns, const Objectives& objectives, const RowSource& rows,
                     std::size_t most_of_front) {
  constexpr std::size_t kMostNotes = 8;
  constexpr Count kCloud = 5000;
  const auto column = [&](const char* name) { return find_column(columns, name).value(); };
  const std::size_t time = column("time_us");
  const std::size_t feasible = column("feasible");
  const std::size_t note = column("note");

  Overview overview;
  ParetoFront front(columns, objectives);
  rows([&](const Row& row) {
    front.add(row);
    ++overview.points;
    if (!number_in(row[time])) ++overview.failed;
    if (row[feasible] == Cell(true)) ++overview.feasible;
    const std::string text = text_in(row[note]);
    if (!text.empty() && row[feasible] == Cell(true) && ++overview.warned == 1) overview.first_warning = text;
    auto& notes = overview.notes;
    if (const auto same = std::ranges::find(notes, text, &std::pair<std::string, Count>::first);
        same != notes.end()) {
      ++same->second;
    } else if (!text.empty() && notes.size() < kMostNotes) {
      notes.emplace_back(text, 1);
    }
  });

  const std::vector<Count> members = front.members();
  overview.front_size = std::ssize(members);
  overview.front.resize(std::min(members.size(), most_of_front));
  std::map<Count, std::size_t> places;
  for (std::size_t place = 0; place < overview.front.size(); ++place)
    places[members[place * (members.size() - 1) / std::max<std::size_t>(1, overview.front.size() - 1)]] =
        place;
  Count position = 0;
  rows([&](const Row& row) {
    if (const auto place = places.find(position); place != places.end()) overview.front[place->second] = row;
    // Every n-th row could fall in step with a varied key.
    const bool drawn = static_cast<Count>(scramble(position++) % overview.points) < kCloud;
    if (!drawn || !number_in(row[time])) return;
    Overview::Point& point = overview.cloud.emplace_back(Overview::Point{{}, row[feasible] == Cell(true)});
    for (const Objective& objective : objectives) point.objectives.push_back(objective.value_in(row));
  });
  return overview;
}

}  // namespace tilesim
