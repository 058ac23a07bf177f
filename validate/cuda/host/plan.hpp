// Decides how each row will run before any does, so that a resumed run can recognise its own rows.
#pragma once

#include <set>

#include "host/device.hpp"
#include "host/shape.hpp"

namespace tilesim::probe {

struct Job {
  int number = 0;  // the 1-based data row of the shapes file
  Shape shape;
  bool libraries = false, warm = false;
  Cells cells;       // the output row, less what the measurement adds
  std::string skip;  // why it cannot run, if that is known already
};

struct Overrides {
  std::string hardware;
  std::optional<bool> warm;
};

std::vector<Job> plan_jobs(const Table& shapes, const Device& device, const Overrides& overrides);
// The same, less the rows that this device or build cannot run, and renumbered.
std::vector<Job> plan_runnable_jobs(const Table& shapes, const Device& device, const Overrides& overrides);

// The values of `stack` that name none of ours, and so leave the choice to the probe.
std::set<std::string> other_stacks(const Table& shapes);

std::vector<std::string> output_columns(const Table& shapes);
// The columns that a measurement fills in.
const std::vector<std::string>& measured_columns();

}  // namespace tilesim::probe
