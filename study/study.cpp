#include "study/study.hpp"

#include <algorithm>
#include <cmath>

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/package.hpp"
#include "study/spec/fixed_area.hpp"

namespace tilesim {
namespace {

// After the results: feasible, note, point and study.
constexpr std::size_t kClosingColumns = 4;

}  // namespace

std::vector<std::string> Study::keys() const {
  std::vector<std::string> names;
  for (const StudySpec::Varied& varied : spec_.varied) names.push_back(varied.key);
  if (!spec_.hold_area.empty()) names.push_back(spec_.hold_area);
  return names;
}

Study::Point Study::point_at(Count index) const {
  Point point(axes_.size());
  const std::uint64_t draw = scramble(scramble(spec_.seed) + index);
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    const Values& values = axes_[axis].values;
    if (spec_.samples > 0) {
      point[axis] = values.sample(scramble(hash_text(spec_.varied[axis].key, draw)));
    } else {
      point[axis] = values.at(index % values.size());
      index /= values.size();
    }
  }
  return point;
}

// A point's baseline is the point without its varied hardware figures.
RunSpec Study::question_at(const Member& member, const Point& point, bool baseline) const {
  RunSpec spec = member.spec;
  for (std::size_t index = 0; index < axes_.size(); ++index) {
    const Axis& axis = axes_[index];
    if ((axis.workload.empty() || axis.workload == member.name) && !(baseline && axis.of_hardware))
      spec.change(axis.key, point[index]);
  }
  return spec;
}

std::string Study::solved_figure(const Point& point) const {
  const auto chip = [&](bool baseline) {
    return sources_->hardware(question_at(members_.front(), point, baseline));
  };
  return solve_for_area(chip(false), spec_.hold_area,
                        spec_.area_mm2 > 0 ? Area{spec_.area_mm2} : area_of(chip(true)));
}

Answer Study::answer_at(const Member& member, const Point& point, const std::string& solved) const {
  RunSpec spec = question_at(member, point, false);
  if (!solved.empty()) spec.change(spec_.hold_area, solved);
  if (!spec_.keep_mappings) return ask(spec, *sources_);
  Answer answer = prepare(spec, *sources_);
  if (member.kept) {
    member.kept->complete(answer);
  } else {
    KeptMappings(prepare(question_at(member, point, true), *sources_)).complete(answer);
  }
  return answer;
}

bool Study::add_results(const Point& point, Row& row, std::vector<std::string>& notes) const {
  std::string solved;
  if (!spec_.hold_area.empty()) {
    solved = solved_figure(point);
    row.push_back(parse_cell(solved, columns_[row.size()].type));
  }
  std::vector<Answer> answers;
  for (const Member& member : members_) {
    const Answer& answer =
        answers.emplace_back(in_workload(member.name, [&] { return answer_at(member, point, solved); }));
    for (const std::string& warning : answer.warnings)
      notes.push_back((member.name.empty() ? "" : member.name + ": ") + warning);
  }
  auto shown = shown_.begin();
  const auto add = [&](Row cells) {
    for (Cell& cell : cells) {
      if (*shown++) row.push_back(std::move(cell));
    }
  };
  std::vector<double> weights;
  for (const StudySpec::Weighted& workload : spec_.workloads) weights.push_back(workload.weight);
  if (!weights.empty()) add(total_cells(answers, weights));
  for (std::size_t index = 0; index < answers.size(); ++index)
    add(result_cells(answers[index], members_[index].kind));
  weights.resize(answers.size(), 1);
  add(chip_cells(answers, weights));
  if (std::ranges::any_of(row,
                          [](const Cell& cell) { return !std::isfinite(number_in(cell).value_or(0)); })) {
    row.resize(keys().size());
    throw InputError("its figures are too extreme to simulate");
  }
  const std::size_t warnings = notes.size();
  for (const Constraint& constraint : constraints_) {
    if (constraint.met_by(row)) continue;
    notes.push_back("breaks " + constraint.text());
    if (constraint.text() == "buildable")
      std::ranges::copy(broken_limits(answers.front().setup.device), std::back_inserter(notes));
  }
  return notes.size() == warnings && std::ranges::all_of(answers, &Answer::feasible);
}

std::vector<Count> Study::shape() const {
  std::vector<Count> sizes;
  sizes.reserve(axes_.size());
  for (const Axis& axis : axes_) sizes.push_back(axis.values.size());
  return sizes;
}

double Study::excess_of(const Row& row) const {
  double sum = 0;
  for (const Constraint& constraint : constraints_) sum += constraint.excess_in(row);
  return sum;
}

bool Study::has_keys_of(Count point, const Row& row) const {
  for (std::size_t axis = 0; const std::string& value : point_at(point)) {
    if (row[axis] != parse_cell(value, columns_[axis].type)) return false;
    ++axis;
  }
  return true;
}

Row Study::row(Count point) const {
  if (point < 0 || point >= size_) throw InputError("point {} is not from 0 to {}", point, size_ - 1);
  const Point values = point_at(point);
  Row row;
  row.reserve(columns_.size());
  for (const std::string& value : values) row.push_back(parse_cell(value, columns_[row.size()].type));
  std::vector<std::string> notes;
  bool feasible = false;
  // Other failures, such as a lack of memory, might not recur, so they must not become a row.
  try {
    feasible = add_results(values, row, notes);
  } catch (const InputError& error) {
    notes = {error.what()};
  } catch (const std::logic_error& error) {
    notes = {fmt::format("internal error: {}", error.what())};
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("point {} ({}): {}", point, join(values, ", "), error.what()));
  }
  row.resize(columns_.size() - kClosingColumns);
  row.insert(row.end(), {feasible, parse_cell(join(notes, "; "), CellType::text), point, fingerprint_});
  return row;
}

}  // namespace tilesim
