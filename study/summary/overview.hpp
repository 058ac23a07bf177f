// What a study's rows come to.
#pragma once

#include "study/summary/pareto.hpp"

namespace tilesim {

struct Overview {
  struct Point {
    std::vector<std::optional<double>> objectives;
    bool feasible = false;
  };

  Count points = 0;
  Count feasible = 0;
  Count failed = 0;  // that could not run
  Count warned = 0;  // that are feasible, and have a warning
  std::string first_warning;
  Count front_size = 0;
  std::vector<Row> front;                            // the best in the first objective first
  std::vector<Point> cloud;                          // of a few thousand points from all over the study
  std::vector<std::pair<std::string, Count>> notes;  // the first few that differ, and how often each comes
};

// How many rows have something under `note`.
std::vector<std::string> warnings_of(const Overview& overview);

// Takes each of a study's rows once, so that a sweep need not read back what it has just written.
class Summariser {
 public:
  // Of the `points` rows that will come, it draws the cloud.
  Summariser(const Columns& columns, const Objectives& objectives, Count points);

  void add(Row row);
  // Of a front with more than `most_of_front` rows, it keeps that many, evenly spread and with both ends.
  Overview finish(std::size_t most_of_front) &&;

 private:
  const Objectives& objectives_;
  Count points_;
  std::size_t time_;
  std::size_t feasible_;
  std::size_t note_;
  ParetoFront front_;
  Overview overview_;
};

Overview overview_of(const Columns& columns, const Objectives& objectives, const RowSource& rows,
                     std::size_t most_of_front);

}  // namespace tilesim
