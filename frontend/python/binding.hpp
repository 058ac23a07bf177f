// What the parts of tilesim._native share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <future>

#include "sim/cancellation.hpp"
#include "support/outputs.hpp"
#include "workloads/run/run_spec.hpp"

namespace tilesim::python {

namespace nb = nanobind;
using Strings = std::vector<std::string>;

inline Outputs outputs_of(bool overwrite) { return Outputs(overwrite, "{}=True"); }

// Runs `work` on a thread of its own, while this one watches for Ctrl-C. The caller has released the GIL.
template <class Work>
auto interruptibly(const Work& work) {
  // Another Python thread may keep the GIL for milliseconds, so it is not asked for more often.
  constexpr std::chrono::milliseconds kBetweenChecks{50};
  std::stop_source stop;
  auto done = std::async(std::launch::async, [&] {
    const sim::CancellationScope scope(stop.get_token());
    return work();
  });
  while (done.wait_for(kBetweenChecks) != std::future_status::ready) {
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() == 0) continue;
    stop.request_stop();
    throw nb::python_error();
  }
  return done.get();
}

template <class Result, class... Arguments>
auto interruptible(Result (*function)(Arguments...)) {
  return [function](Arguments... arguments) { return interruptibly([&] { return function(arguments...); }); };
}

RunSpec spec_of(const Settings& options);

void define_studies(nb::module_& module);

}  // namespace tilesim::python
