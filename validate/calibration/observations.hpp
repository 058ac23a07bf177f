// The rows that a fit rests on, and how they are divided for cross-validation.
#pragma once

#include "validate/calibration/roofline.hpp"
#include "validate/calibration/samples.hpp"
#include "validate/score.hpp"
#include "validate/suite.hpp"

namespace tilesim {

struct Observation {
  std::size_t row;
  Sample sample;
  RooflinePoint roofline;
  std::optional<Family> family;  // that takes most of its time; none for a collective
  std::size_t group;  // rows of one weight shape, head layout or message size are held out together

  bool is_time() const { return sample.quantity == Measured::latency_us; }
  bool in_fold(Count fold, Count folds) const { return static_cast<Count>(group) % folds == fold; }
};

using ObservationFilter = std::function<bool(const Observation&)>;
inline bool any_observation(const Observation& /*seen*/) { return true; }

// Rows that name the same device and software.
struct Source {
  RunSpec choice;
  std::shared_ptr<const Setup> setup;
  std::string place;  // of the first
  bool communicates = false;
};

struct SuiteFit {
  std::string name;
  Measured quantity;
  Score fitted;
  Score cross_validated;
  Score roofline;  // of times only
};

// One for each observation, in percent; or none at all.
using Errors = std::vector<double>;

// A fit needs this many groups of rows that differ in more than their size.
inline constexpr std::size_t kFewestGroups = 4;

struct Observations {
  std::vector<Observation> all;  // each suite's in a fixed shuffled order
  std::vector<Source> sources;   // a sample's rig is its source's number
  std::vector<std::string> suites;
  std::vector<std::string> warnings;
  std::size_t rows = 0;
  std::size_t groups = 0;

  // At most `most` rows a suite of those that `chosen` takes, weighted so that suites count alike.
  std::vector<Sample> samples(Count most, const ObservationFilter& chosen) const;
  // Overwrites those of the chosen observations.
  void record_errors(const Parameters& parameters, const ObservationFilter& chosen, Errors& errors) const;
  Score score_of(const Errors& errors, const ObservationFilter& chosen) const;
  std::vector<SuiteFit> suite_fits(const Errors& fitted, const Errors& cross_validated) const;
  // Of the chosen times, if they are enough to go by.
  std::optional<Evidence> evidence(const std::string& device, const Errors& fitted,
                                   const Errors& cross_validated, const ObservationFilter& chosen) const;
};

Observations observe(std::span<Suite> suites);

}  // namespace tilesim
