// What is settled about a study before any point runs: its workloads, axes, columns and identity.
#include <algorithm>
#include <deque>

#include "study/spec/workload_check.hpp"
#include "study/study.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim {
namespace {

// "decode.batch" is `batch`, of workload `decode` alone.
std::pair<std::string, std::string> workload_and_key(const std::string& key, const StudySpec& spec) {
  const std::size_t dot = key.find('.');
  const std::string name = key.substr(0, dot);
  if (dot == std::string::npos || std::ranges::count(spec.workloads, name, &StudySpec::Weighted::name) == 0)
    return {"", key};
  return {name, plain_key(key.substr(dot + 1))};
}

void require_own_key(const std::string& key) {
  const bool of_chip = subject_of(key) == Subject::hardware || subject_of(key) == Subject::profile;
  if (key == "hw" || key == "profile" || (kind_of_key(key) == KeyKind::hardware_figure && of_chip))
    throw InputError("{}: the workloads share one chip, so give or vary it for all", key);
}

}  // namespace

Study::Study(StudySpec spec)
    : spec_(std::move(spec)), sources_(std::make_shared<Sources>(spec_.folder, all_callers())) {
  if (spec_.area_mm2 > 0 && spec_.hold_area.empty())
    throw InputError("area_mm2: goes with hold_area; for a limit, require 'area_mm2<={}'", spec_.area_mm2);
  check_members();
  count_points();
  name_columns();
  try_some_points();
}

void Study::check_members() {
  std::vector<StudySpec::Weighted> workloads = spec_.workloads;
  if (workloads.empty()) workloads.emplace_back();
  std::deque<WorkloadCheck> checks;
  std::string identity = fmt::format("{} {} {} {} {} {}\n", spec_.samples, spec_.seed, spec_.hold_area,
                                     spec_.area_mm2, spec_.keep_mappings, join(spec_.require, ","));
  for (const StudySpec::Weighted& workload : workloads) {
    in_workload(workload.name, [&] {
      Member& member = members_.emplace_back(Member{workload.name, spec_.base});
      Settings own = workload.changes;
      for (const auto& [key, value] : own) member.spec.change(key, value);
      std::vector<StudySpec::Varied> varied;
      for (const StudySpec::Varied& axis : spec_.varied) {
        const auto [owner, key] = workload_and_key(axis.key, spec_);
        if (!owner.empty() && owner != workload.name) continue;
        if (std::ranges::count(varied, key, &StudySpec::Varied::key) > 0)
          throw InputError("{}: is varied twice", key);
        if (owner.empty() && std::ranges::count(workload.changes, key, &Setting::first) > 0)
          throw InputError("{0}: is both given here and varied for all; leave it out, or vary {1}.{0}", key,
                           workload.name);
        if (!owner.empty()) own.emplace_back(key, "");
        varied.push_back({key, axis.values});
      }
      WorkloadCheck& check = checks.emplace_back(member.spec, varied, *sources_);
      for (const Setting& setting : own) {
        check.domain_of(setting.first);
        require_own_key(setting.first);
      }
      identity += fmt::format("{} {} {}\n", workload.name, workload.weight, check.digest());

      const auto has_phase = [&](Phase phase) {
        const auto says = [&](const std::string& text) { return lower(trim(text)) == name_of(phase); };
        const auto phases = std::ranges::find(varied, "phase", &StudySpec::Varied::key);
        return phases != varied.end() ? std::ranges::any_of(phases->values, says)
                                      : std::ranges::any_of(member.spec.options, says, &Setting::second);
      };
      if (has_phase(Phase::train)) member.kind = RunKind::training;
      if (has_phase(Phase::generate)) member.kind = RunKind::generation;
      // Neither an operator nor a file has tokens to count.
      const auto varies = [&](const char* key) {
        return std::ranges::count(varied, key, &StudySpec::Varied::key) > 0;
      };
      if (!member.spec.op.empty() || !member.spec.workload.empty() || varies("op") || varies("workload"))
        member.kind = RunKind::single_operator;
      if (check.serves()) member.kind = RunKind::serving;
    });
  }

  for (const StudySpec::Varied& varied : spec_.varied) {
    const auto [owner, key] = workload_and_key(varied.key, spec_);
    identity += fmt::format("{}={}\n", varied.key, join(varied.values, "\n"));
    std::optional<Values> values;
    for (std::size_t index = 0; index < members_.size(); ++index) {
      if (!owner.empty() && owner != members_[index].name) continue;
      in_workload(members_[index].name, [&, &name = key] {
        const Domain domain = checks[index].domain_of(name);
        values = at_place(name, [&] { return Values(varied.values, domain, spec_.samples > 0); });
        for (const std::string& value : values->landmarks()) checks[index].check(name, value);
      });
    }
    axes_.push_back({key, owner, *values,
                     kind_of_key(key) == KeyKind::hardware_figure && subject_of(key) != Subject::stack});
  }
  if (!spec_.hold_area.empty()) {
    at_place("hold_area", [&] {
      if (std::ranges::count(axes_, spec_.hold_area, &Axis::key) > 0)
        throw InputError("{} is varied, so it cannot also be solved for", spec_.hold_area);
      checks.front().check_area_cost(spec_.hold_area);
    });
  }
  // The letter keeps spreadsheets from reading it as a number.
  fingerprint_ = fmt::format("s{:012x}", scramble(hash_text(identity)) >> 16U);
}

void Study::count_points() {
  if (axes_.empty()) throw InputError("varies nothing; give --vary KEY=A,B,C, or a [vary] table");
  double points = 1;
  for (const Axis& axis : axes_) points *= as_double(axis.values.size());
  if (spec_.samples > 0) points = as_double(spec_.samples);
  if (points > as_double(kMostPoints)) {
    throw InputError("has {:.3g} points, and the limit is {}; vary less, or draw --samples", points,
                     kMostPoints);
  }
  size_ = static_cast<Count>(points);
}

void Study::name_columns() {
  for (std::size_t index = 0; index < axes_.size(); ++index)
    columns_.push_back({spec_.varied[index].key, axes_[index].values.type()});
  if (!spec_.hold_area.empty())
    columns_.push_back({spec_.hold_area, spec_.hold_area == "cores" ? CellType::integer : CellType::text});
  const auto add = [&](const Columns& results, const std::string& prefix) {
    for (const auto& [name, type] : results) {
      shown_.push_back(!find_column(columns_, prefix + name) && (prefix.empty() || name != "area_mm2"));
      if (shown_.back()) columns_.push_back({prefix + name, type});
    }
  };
  if (!spec_.workloads.empty()) add(total_columns(), "");
  for (const Member& member : members_)
    add(result_columns(member.kind), member.name.empty() ? "" : member.name + '.');
  add(chip_columns(), "");
  for (const std::string& text : spec_.require)
    at_place("require " + text, [&] { constraints_.emplace_back(text, columns_); });
  columns_.insert(columns_.end(), {{"feasible", CellType::flag},
                                   {"note", CellType::text},
                                   {"point", CellType::integer},
                                   {"study", CellType::text}});
  objectives_ = at_place("objectives", [&] { return objectives_of(columns_, spec_.objectives); });
}

// Some faults, such as a GEMM without its `k`, show only in a whole run. One that stops points from all over
// the study in the same words is the study's own.
void Study::try_some_points() {
  constexpr Count kTries = 200;
  const bool one_baseline = std::ranges::all_of(axes_, &Axis::of_hardware);
  for (Member& member : members_) {
    std::string fault;
    for (Count attempt = 0; attempt < std::min(size_, kTries); ++attempt) {
      const auto anywhere = static_cast<Count>(scramble(attempt) % static_cast<std::uint64_t>(size_));
      const Point point = point_at(size_ <= kTries || attempt == 0 ? attempt : anywhere);
      try {
        const Answer answer = prepare(question_at(member, point, false), *sources_);
        const Workload workload(answer.run, answer.setup);
        if (spec_.keep_mappings) {
          if (answer.run.service)
            throw InputError("keep_mappings: does not go with a server, whose steps have many shapes");
          KeptMappings kept(prepare(question_at(member, point, true), *sources_));
          if (one_baseline) member.kept = std::move(kept);
        }
        fault.clear();
        break;
      } catch (const InputError& error) {
        if (attempt == 0) fault = error.what();
        if (fault == error.what()) continue;
        fault.clear();
        break;
      }
    }
    if (!fault.empty()) in_workload(member.name, [&] { throw InputError("{}", fault); });
  }
}

}  // namespace tilesim
