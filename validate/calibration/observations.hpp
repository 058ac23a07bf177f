// The rows that a calibration rests on, and how they are divided for cross-validation.
#pragma once

#include "validate/calibration/fit.hpp"
#include "validate/calibration/roofline.hpp"
#include "validate/suite.hpp"

namespace tilesim {

struct Observation {
  std::size_t row;
  Sample sample;
  RooflinePoint roofline;
  std::optional<Family> family;  // that takes most of its time; none for a collective
  std::size_t group;  // rows of one weight shape, head layout or message size are held out together
};

struct Observations {
  std::vector<Observation> all;  // each suite's in a fixed shuffled order
  std::shared_ptr<const Setup> setup;
  std::vector<RunSpec> stacks;  // of the first row that names each
  std::vector<std::string> warnings;

  // At most `most` rows a suite of those that `chosen` takes, weighted so that suites count alike.
  std::vector<Sample> samples(Count most, const std::function<bool(const Observation&)>& chosen) const;
};

// Throws InputError if the rows are of several devices, too few or too uniform. A `partial` fit moves a few
// parameters and holds the rest, so it needs less.
Observations observe(std::span<Suite> suites, bool partial);

// The chosen stack and release, as it would be on this device.
Stack stack_of(const RunSpec& choice, const Device& device);

}  // namespace tilesim
