// What a result rests on, what in it no measurement backs, and the error to expect.
#pragma once

#include "workloads/run/run.hpp"
#include "workloads/run/setup.hpp"

namespace tilesim {

enum class Footing { fitted, inherited, changed, unfitted };
constexpr auto names_of(Footing /*unused*/) { return names("fitted", "inherited", "changed", "unfitted"); }

struct Basis {
  Footing footing = Footing::unfitted;
  double expected_error_pct = 0;  // the mean to expect of a kernel's time
  std::string account;            // where its parameters come from, in a sentence
  std::vector<std::string> unmeasured;
};

Basis basis_of(const Result& result, const Run& run, const Setup& setup);

}  // namespace tilesim
