// The second stage of the fit: the few costs of a stack that only whole servers and training steps show.
#pragma once

#include "validate/joint/joint_fit.hpp"

namespace tilesim {

// It moves the keys of each stack's `fit_whole`, which are the same on every device, and leaves the kernels'
// values as they were compiled in. It is cross-validated over layouts or models, and over devices.
JointFit fit_whole_runs(std::span<Suite> suites, const JointOptions& options);

}  // namespace tilesim
