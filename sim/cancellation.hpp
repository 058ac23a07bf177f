// Stopping a simulation from another thread.
#pragma once

#include <exception>
#include <stop_token>
#include <utility>

namespace tilesim::sim {

class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the simulation was cancelled"; }
};

// While it lives, the engine on this thread throws Cancelled soon after a stop is requested of the token. A
// parallel loop opens one on each of its threads, with the caller's `current()`.
class CancellationScope {
 public:
  explicit CancellationScope(std::stop_token token) : outer_(std::exchange(token_, std::move(token))) {}
  ~CancellationScope() { token_ = std::move(outer_); }
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;

  static std::stop_token current() { return token_; }
  static void check() {
    if (token_.stop_requested()) throw Cancelled();
  }

 private:
  static inline thread_local std::stop_token token_;
  std::stop_token outer_;
};

}  // namespace tilesim::sim
