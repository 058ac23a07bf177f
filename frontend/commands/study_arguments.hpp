// A study, from a file or from flags.
#pragma once

#include "frontend/commands/commands.hpp"
#include "study/study.hpp"

namespace tilesim::cli {

StudySpec study_spec_of(const Arguments& arguments);
// Checked, with the objectives that a flag gives.
Study study_of(const Arguments& arguments);

}  // namespace tilesim::cli
