// Answers for people.
#pragma once

#include "study/searches/comparison.hpp"

namespace tilesim {

std::string answer_text(const Answer& answer, bool wide = false);
// Of an answer that was inspected.
std::string explanation_text(const Answer& answer);
std::string comparison_text(const Comparison& comparison);

}  // namespace tilesim
