// Where each value of the joint fit lives: with all GPUs, with one generation of them, or with one chip.
#pragma once

#include "validate/calibration/observations.hpp"

namespace tilesim {

// Adds the source as it is before any fit, with a value at every home that could act on it.
void add_unfitted_rig(Parameters& parameters, const Source& source);

// Whether this profile is one chip's own.
bool is_chip(const std::string& home);

// The same for the costs in its stack's `fit_whole`. All else stays as it was fitted.
void add_whole_rig(Parameters& parameters, const Source& source);

}  // namespace tilesim
