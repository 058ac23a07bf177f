// From one device's measurements to its profile, its stacks' costs, and an account of how good they are.
#pragma once

#include <functional>

#include "validate/calibration/observations.hpp"

namespace tilesim {

struct CalibrationOptions {
  Count folds = 3;     // 0 skips cross-validation
  Count sample = 500;  // most rows of a suite that a fit uses
  // Start from what the device would inherit, not from what was fitted on it before.
  bool fresh = false;
  // If given, the parameters whose keys begin so move in place of the chip's own; or with "all", every one.
  // After "stack:", a prefix leaves out the device's keys.
  std::vector<std::string> prefixes = {};
  std::function<void(double)> progress = [](double /*share*/) {};
  // Told the names of the files to come, so that it can refuse them before the long part.
  std::function<void(const std::vector<std::string>&)> before_fitting = [](const auto& /*files*/) {};
};

struct CalibrationFile {
  std::string name;
  std::string text;
};

struct Calibration {
  std::string device;
  std::vector<SuiteFit> suites;
  std::vector<std::string> warnings;
  std::vector<std::string> wild_rows;
  std::vector<CalibrationFile> files;  // the profile, then the stacks
};

// Throws InputError if the rows are of several devices, too few or too uniform.
Calibration calibrate(std::span<Suite> suites, const CalibrationOptions& options);

}  // namespace tilesim
