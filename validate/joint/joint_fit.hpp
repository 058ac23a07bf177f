// One fit of every device and stack, and the trials that say how far to trust it.
#pragma once

#include "validate/calibration/calibrate.hpp"

namespace tilesim {

struct JointOptions {
  Count folds = 2;          // 0 skips cross-validation
  Count sample = 110;       // most rows of a suite on which values are chosen; four times as many set them
  Count most_values = 450;  // besides those of the added kinds
  // Of the suites on which each of their devices is left out in turn, such as "b200/gemm-bf16".
  std::vector<std::string> trials = {};
  std::function<void(const std::string&)> say = [](const std::string& /*news*/) {};
};

struct JointFit {
  std::vector<CalibrationFile> profiles;
  std::vector<CalibrationFile> stacks;
  std::string report;  // JSON
};

JointFit fit_jointly(std::span<Suite> suites, const JointOptions& options);

}  // namespace tilesim
