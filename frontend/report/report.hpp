// Self-contained HTML pages, each drawn from a command's JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace tilesim {

// These two take the JSON with its `explanation`.
std::string run_report(const nlohmann::ordered_json& answer);
std::string comparison_report(const nlohmann::ordered_json& comparison);

// Takes what `sweep_page_json` makes.
std::string sweep_report(const nlohmann::ordered_json& sweep);

// Takes the JSON of `validate`, with every row's `measured_us` and `predicted_us` listed in each suite.
std::string validation_report(const nlohmann::ordered_json& validation);
// Of `recording_json`, with its `timelines`.
std::string recording_report(const nlohmann::ordered_json& recording);

}  // namespace tilesim
