// Answers for people.
#pragma once

#include "study/comparison.hpp"

namespace tilesim::cli {

void print_answer_table(const Answer& answer);
// Of an answer that was inspected.
void print_explanation(const Answer& answer);
void print_comparison(const Comparison& comparison);

}  // namespace tilesim::cli
