// The best point of a study's grid, from a small part of its points.
#pragma once

#include "study/study.hpp"
#include "support/progress.hpp"

namespace tilesim {

// Enough for a grid of this shape, as a rule.
Count usual_budget(const Study& study);

// The rows that it tried, at most `budget` of them: the feasible ones first, by the study's first objective.
// It samples the grid, and then climbs from the best samples, so it can miss a narrow peak. The same study
// and budget give the same rows, on any number of threads.
std::vector<Row> search_optimum(const Study& study, Count budget, Progress progress = {});

}  // namespace tilesim
