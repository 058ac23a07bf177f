#include "study/summary/overview.hpp"

#include <algorithm>

#include "study/spec/values.hpp"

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

Summariser::Summariser(const Columns& columns, const Objectives& objectives, Count points)
    : objectives_(objectives),
      points_(points),
      time_(find_column(columns, "time_us").value()),
      feasible_(find_column(columns, "feasible").value()),
      note_(find_column(columns, "note").value()),
      front_(columns, objectives) {}

void Summariser::add(Row row) {
  constexpr std::size_t kMostNotes = 8;
  constexpr Count kCloud = 5000;
  const bool ran = number_in(row[time_]).has_value();
  const bool feasible = row[feasible_] == Cell(true);
  // Every n-th row could fall in step with a varied key.
  const bool drawn = static_cast<Count>(scramble(overview_.points++) % points_) < kCloud;
  if (drawn && ran) {
    Overview::Point& point = overview_.cloud.emplace_back(Overview::Point{{}, feasible});
    for (const Objective& objective : objectives_) point.objectives.push_back(objective.value_in(row));
  }
  if (!ran) ++overview_.failed;
  if (feasible) ++overview_.feasible;
  const std::string text = text_in(row[note_]);
  if (!text.empty() && feasible && ++overview_.warned == 1) overview_.first_warning = text;
  auto& notes = overview_.notes;
  if (const auto same = std::ranges::find(notes, text, &std::pair<std::string, Count>::first);
      same != notes.end()) {
    ++same->second;
  } else if (!text.empty() && notes.size() < kMostNotes) {
    notes.emplace_back(text, 1);
  }
  front_.add(std::move(row));
}

Overview Summariser::finish(std::size_t most_of_front) && {
  std::vector<Row> members = std::move(front_).rows();
  overview_.front_size = std::ssize(members);
  const std::size_t kept = std::min(members.size(), most_of_front);
  for (std::size_t place = 0; place < kept; ++place)
    overview_.front.push_back(
        std::move(members[place * (members.size() - 1) / std::max<std::size_t>(1, kept - 1)]));
  return std::move(overview_);
}

Overview overview_of(const Columns& columns, const Objectives& objectives, const RowSource& rows,
                     std::size_t most_of_front) {
  Count points = 0;
  rows([&](const Row& /*row*/) { ++points; });
  Summariser summariser(columns, objectives, points);
  rows([&](const Row& row) { summariser.add(row); });
  return std::move(summariser).finish(most_of_front);
}

}  // namespace tilesim
