// A study that has been checked: its points, and the row of each.
#pragma once

#include <memory>

#include "study/kept_mappings.hpp"
#include "study/rows/result_columns.hpp"
#include "study/spec/constraint.hpp"
#include "study/spec/study_spec.hpp"
#include "study/spec/values.hpp"
#include "study/summary/objectives.hpp"

namespace tilesim {

// Any number of threads may use one at once.
class Study {
 public:
  // Loads every file, and throws InputError for whatever is wrong regardless of the point.
  explicit Study(StudySpec spec);

  Count size() const { return size_; }
  // The varied keys, the figure that holds the area, the results, and `feasible`, `note`, `point`, `study`.
  const Columns& columns() const { return columns_; }
  // The names of the first columns, which say what the point is.
  std::vector<std::string> keys() const;
  // Depends on nothing but the study and the index. `note` has its warnings, or why it cannot run.
  Row row(Count point) const;

  // How many values each varied key has. The last changes fastest from point to point.
  std::vector<Count> shape() const;
  // By how much a row breaks the constraints, in shares of their limits.
  double excess_of(const Row& row) const;

  // Whether a row begins with this point's values.
  bool has_keys_of(Count point, const Row& row) const;

  const StudySpec& spec() const { return spec_; }
  // Differs between studies, and changes with the contents of the files that they name.
  const std::string& fingerprint() const { return fingerprint_; }
  const Objectives& objectives() const { return objectives_; }

 private:
  struct Axis {
    std::string key;
    std::string workload;  // empty for all
    Values values;
    bool of_hardware = false;
  };
  struct Member {
    std::string name;
    RunSpec spec;
    RunKind kind = RunKind::step;
    std::optional<KeptMappings> kept = {};  // where every point has the same baseline
  };
  using Point = std::vector<std::string>;  // a value for each axis

  // Puts the name of a workload, if it has one, in front of any complaint.
  template <class Action>
  static decltype(auto) in_workload(const std::string& name, const Action& action) {
    return name.empty() ? action() : at_place(name, action);
  }

  void check_members();
  void count_points();
  void name_columns();
  void try_some_points();

  Point point_at(Count index) const;
  RunSpec question_at(const Member& member, const Point& point, bool baseline) const;
  std::string solved_figure(const Point& point) const;
  Answer answer_at(const Member& member, const Point& point, const std::string& solved) const;
  // Returns whether the point is feasible.
  bool add_results(const Point& point, Row& row, std::vector<std::string>& notes) const;

  StudySpec spec_;
  std::shared_ptr<const Sources> sources_;
  std::vector<Member> members_;
  std::vector<Axis> axes_;
  Count size_ = 1;
  Columns columns_;
  std::vector<bool> shown_;  // of the results; one that repeats a varied key's name is not
  std::vector<Constraint> constraints_;
  std::string fingerprint_;
  Objectives objectives_;
};

}  // namespace tilesim
