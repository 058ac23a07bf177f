#include "study/searches/optimum.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <map>
#include <numeric>

#include "sim/cancellation.hpp"

namespace tilesim {
namespace {

using Place = std::vector<Count>;  // an index along each axis

class Search {
 public:
  Search(const Study& study, Count budget, Progress progress)
      : study_(study),
        shape_(study.shape()),
        budget_(std::min(budget, study.size())),
        progress_(progress),
        feasible_(find_column(study.columns(), "feasible").value()) {}

  std::vector<Row> run() && {
    if (budget_ == study_.size()) {
      try_all();
    } else {
      // Climbs from ever worse samples, and then from new ones, use up what is left.
      for (std::uint64_t round = 0; !spent(); ++round) {
        std::vector<Place> starts = samples(std::max<Count>(1, budget_ / 4), round);
        visit(starts);
        std::erase_if(starts, [&](const Place& place) { return !rows_.contains(index_of(place)); });
        std::ranges::stable_sort(starts, {}, [&](const Place& place) { return rank_of(place); });
        for (const Place& start : starts) climb(start);
      }
    }
    std::vector<Row> rows;
    for (auto& [index, row] : rows_) rows.push_back(std::move(row));
    std::ranges::stable_sort(rows, {}, [&](const Row& row) { return rank_of(row); });
    return rows;
  }

 private:
  // The lower the better. Among points that are not feasible, the nearest to it leads.
  using Rank = std::pair<double, double>;
  static constexpr Rank kWorst{std::numeric_limits<double>::infinity(), 0};

  Rank rank_of(const Row& row) const {
    const Objective& objective = study_.objectives().front();
    const std::optional<double> value = objective.value_in(row);
    if (!value) return kWorst;
    return {row[feasible_] == Cell(true) ? 0 : 1 + study_.excess_of(row),
            objective.maximised ? -*value : *value};
  }
  Rank rank_of(const Place& place) const {
    const auto found = rows_.find(index_of(place));
    return found == rows_.end() ? kWorst : rank_of(found->second);
  }

  bool spent() const { return std::ssize(rows_) >= budget_; }

  Count index_of(const Place& place) const {
    Count index = 0;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) index = index * shape_[axis] + place[axis];
    return index;
  }

  void simulate(const std::vector<Count>& indices) {
    std::vector<std::pair<Count, Row*>> fresh;
    for (const Count index : indices) {
      if (!spent() && !rows_.contains(index)) fresh.emplace_back(index, &rows_[index]);
    }
    tbb::parallel_for(std::size_t{0}, fresh.size(),
                      [&, token = sim::CancellationScope::current()](std::size_t i) {
                        const sim::CancellationScope scope(token);
                        *fresh[i].second = study_.row(fresh[i].first);
                      });
    progress_.report(rows_.size(), static_cast<std::size_t>(budget_));
  }

  void try_all() {
    std::vector<Count> indices(static_cast<std::size_t>(budget_));
    std::iota(indices.begin(), indices.end(), 0);
    simulate(indices);
  }

  void visit(const std::vector<Place>& places) {
    std::vector<Count> indices;
    indices.reserve(places.size());
    for (const Place& place : places) indices.push_back(index_of(place));
    simulate(indices);
  }

  // A Latin hypercube: along each axis, they cover the values evenly.
  std::vector<Place> samples(Count count, std::uint64_t round) const {
    std::vector<Place> places(static_cast<std::size_t>(count), Place(shape_.size()));
    std::uint64_t state = scramble(static_cast<std::uint64_t>(study_.spec().seed)) + round;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      const auto values = static_cast<std::uint64_t>(shape_[axis]);
      for (std::size_t i = 0; i < places.size(); ++i) {
        places[i][axis] =
            static_cast<Count>((i * values + (state = scramble(state)) % values) / places.size());
        std::swap(places[i][axis], places[(state = scramble(state)) % (i + 1)][axis]);
      }
    }
    return places;
  }

  Place moved(Place place, std::size_t axis, Count by) const {
    place[axis] = std::clamp<Count>(place[axis] + by, 0, shape_[axis] - 1);
    return place;
  }

  // Against a limit no single move helps, but more of one thing for less of another does.
  std::vector<Place> neighbours(const Place& place, const Place& steps, bool in_pairs) const {
    std::vector<Place> found;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      for (const Count sign : {1, -1}) {
        const Place one = moved(place, axis, sign * steps[axis]);
        if (!in_pairs) found.push_back(one);
        for (std::size_t other = 0; in_pairs && other < axis; ++other)
          found.insert(found.end(), {moved(one, other, steps[other]), moved(one, other, -steps[other])});
      }
    }
    return found;
  }

  bool improve(Place& place, const std::vector<Place>& candidates) {
    if (candidates.empty()) return false;
    visit(candidates);
    const Place best = std::ranges::min(candidates, {}, [&](const Place& one) { return rank_of(one); });
    if (rank_of(best) >= rank_of(place)) return false;
    place = best;
    return true;
  }

  // A pattern search, whose steps halve where nothing is gained.
  void climb(Place place) {
    Place steps;
    for (const Count size : shape_) steps.push_back(std::max<Count>(1, size / 4));
    while (!spent()) {
      if (improve(place, neighbours(place, steps, false))) continue;
      const bool finest = std::ranges::max(steps) == 1;
      if (finest && !improve(place, neighbours(place, steps, true))) return;
      for (Count& step : steps) step = std::max<Count>(1, step / 2);
    }
  }

  const Study& study_;
  Place shape_;
  Count budget_;
  Progress progress_;
  std::size_t feasible_;
  std::map<Count, Row> rows_;
};

}  // namespace

Count usual_budget(const Study& study) {
  constexpr Count kForEachKey = 100;
  return kForEachKey * std::ssize(study.shape());
}

std::vector<Row> search_optimum(const Study& study, Count budget, Progress progress) {
  if (study.spec().samples > 0)
    throw InputError("samples: the search chooses its own points; leave it out, and give each range a step");
  return Search(study, budget, progress).run();
}

}  // namespace tilesim
