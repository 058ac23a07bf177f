// A server's run, for people.
#pragma once

#include "workloads/run/answer.hpp"

namespace tilesim {

std::string serving_text(const Answer& answer);

}  // namespace tilesim
