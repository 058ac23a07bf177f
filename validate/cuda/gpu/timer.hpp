// Times work on one device.
#pragma once

#include "gpu/stopwatch.hpp"
#include "host/device.hpp"
#include "operators/rotation.hpp"

namespace tilesim::probe {

// Work runs without a pause: first until the clock has settled, and then while it is measured.
struct Span {
  double settle_s = 0.2, measure_s = 1;
};

// Enough for a time and a clock, but not for the energy counter.
inline constexpr Span kBriefSpan{0.05, 0.2};

class Timer {
 public:
  Timer(const Device& device, Meter meter);

  Stream stream() const { return stopwatch_.stream(); }
  void flush_l2() const;

  // What one call adds to a CUDA graph that calls each set in turn. Their kernels must have run once already.
  Measurement time_in_graph(const Rotation& work, const Span& span);
  // The time that one short call adds to a stream.
  double microseconds_in_stream(const Launch& launch);

 private:
  // So many runs behind the gate, each after a flush if asked.
  Measurement gated(const Launch& work, int runs, bool flush = false);
  Measurement sustain(const Launch& replay, bool flush, double frame_us, int calls, const Span& span);

  int cores_;
  Meter meter_;
  Gate gate_;
  Stopwatch stopwatch_;
  Tensor flush_data_, flush_sums_;
};

}  // namespace tilesim::probe
