// Simulated against measured, for programs.
#pragma once

#include "frontend/json/json.hpp"
#include "validate/calibration/calibrate.hpp"

namespace tilesim {

// A suite's score in time and in each other quantity that it has, with the `shown` worst rows of each; all of
// them stay in the file's order.
Json validation_json(const Suite& suite, const std::vector<Prediction>& predictions, std::size_t shown);
// The same for the report, which draws every row.
Json plotted_json(const Suite& suite, const std::vector<Prediction>& predictions);
// Against the file of Nsight Compute's `counters`.
Json traffic_json(const Suite& suite, const std::vector<Prediction>& predictions,
                  const std::string& counters);

Json calibration_json(const Calibration& calibration, const std::filesystem::path& folder);

}  // namespace tilesim
