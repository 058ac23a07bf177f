// What a row says of one answer, under the keys of the JSON of `run`.
#pragma once

#include "study/rows/table.hpp"
#include "workloads/run/answer.hpp"

namespace tilesim {

// Each has the columns of those before it, but that training adds to a step's alone.
enum class RunKind { single_operator, step, generation, serving, training };

RunKind kind_of(const Answer& answer);
Columns result_columns(RunKind kind);
Row result_cells(const Answer& answer, RunKind kind);

// Of workloads that each run `weight` times. These are also the first of `result_columns`.
Columns total_columns();
Row total_cells(const std::vector<Answer>& answers, const std::vector<double>& weights);

// Of one device, over those runs.
Columns chip_columns();
Row chip_cells(const std::vector<Answer>& answers, const std::vector<double>& weights);

}  // namespace tilesim
