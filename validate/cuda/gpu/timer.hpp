// Times work on one device.
#pragma once

#include "gpu/stopwatch.hpp"
#include "host/device.hpp"
#include "operators/step.hpp"

namespace tilesim::probe {

StoppingRule stopping_rule(const Device& device, double max_seconds);

class Timer {
 public:
  Timer(const Device& device, double max_seconds);

  Stream stream() const { return stopwatch_.stream(); }
  void flush_l2() const;

  // The time that `launch` adds to a CUDA graph. It must have run once already.
  Measurement time_in_graph(const Launch& launch, bool warm);
  // The time that one short kernel adds to a stream.
  Measurement time_in_stream(const Launch& launch);

 private:
  Sample sample(const Launch& work, bool warm);
  // (work - frame) / repeats, where `frame` is `work` without the part to be timed.
  Measurement difference(const Launch& work, const Launch& frame, int repeats, bool warm);

  int cores_;
  StoppingRule rule_;
  Gate gate_;
  Stopwatch stopwatch_;
  Tensor flush_data_, flush_sums_;
};

}  // namespace tilesim::probe
