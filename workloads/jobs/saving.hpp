// A question's workload, as the text of a workload file.
#pragma once

#include "workloads/jobs/question.hpp"

namespace tilesim {

std::string saved_workload(const Question& question);

// The same, with each operator as the kernels that run it on this device.
std::string saved_kernels(const Question& question);

}  // namespace tilesim
