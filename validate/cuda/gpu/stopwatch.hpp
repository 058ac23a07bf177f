// Takes one sample: device time between two events, free of host delay, with the clock that held meanwhile.
#pragma once

#include <functional>

#include "gpu/instruments.hpp"
#include "gpu/status.hpp"
#include "host/sampling.hpp"

namespace tilesim::probe {

// Keeps streams waiting while the host queues their work.
//
// A call that waits for the device would wait for the gate too. Loading a kernel for the first time is such
// a call, so whatever is queued behind a closed gate must have run once before.
class Gate {
 public:
  Gate();

  // Runs `queue` with the gate closed, and opens it again whatever happens.
  void while_closed(const std::function<void()>& queue);
  void hold(Stream stream) { launch_gate(flags(), stream); }
  // Whether a stream gave up since the gate last closed. Ask once the streams are idle.
  bool timed_out() const { return flags()->timed_out != 0; }

 private:
  volatile GateFlags* flags() const { return static_cast<GateFlags*>(memory_.get()); }

  Owned<void*, cudaFreeHost> memory_;
};

class Event {
 public:
  Event();

  void record(Stream stream) const;
  // Waits until the device has passed this event.
  double microseconds_since(const Event& earlier) const;

 private:
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

// A stream on the current device, with its events. Call hold, start, stop and read in that order.
class Stopwatch {
 public:
  // Runs once with the gate open, which loads the instruments' kernels.
  Stopwatch(Gate& gate, int cores);

  Stream stream() const { return stream_.get(); }
  void hold();
  void start();
  void stop();
  Sample read();

  // The clock alone, with no gate: its mean between two stamps, or 0 if no SM took both.
  void stamp_start();
  void stamp_stop();
  double clock_mhz();

 private:
  ClockStamp* stamps() const { return static_cast<ClockStamp*>(stamps_.get()); }

  Gate* gate_;
  int cores_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Event start_, stop_;
  std::shared_ptr<void> stamps_;
};

}  // namespace tilesim::probe
