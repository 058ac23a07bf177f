// The joint fit's values as the files that the program ships.
#pragma once

#include "validate/calibration/calibrate.hpp"

namespace tilesim {

// By profile, and by kernel family; none stands for the links.
using Evidences = std::map<std::string, std::map<std::optional<Family>, Evidence>>;

// Lays the evidence of a profile's lineage over it.
void adopt_evidence(Profile& profile, const Evidences& evidences);

// One for each home that has a free value or evidence.
std::vector<CalibrationFile> fitted_profiles(const Parameters& parameters, const Evidences& evidences);
std::vector<CalibrationFile> fitted_stacks(const Parameters& parameters);

}  // namespace tilesim
