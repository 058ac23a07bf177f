// The vision tower, which turns a prompt's images into tokens.
#pragma once

#include "workloads/models/step.hpp"

namespace tilesim {

inline constexpr std::string_view kVisionPrefix = "vision_";

// That the step's images add to each prompt. Throws InputError if the model cannot take them.
Count image_tokens(const Model& model, const Step& step);

// Adds its segments, for the images of `prompts` sequences.
void add_vision_tower(OpGraph& graph, const Model& model, const Step& step, const Precision& precision,
                      const Fusion& fusion, Count prompts);

}  // namespace tilesim
