// Cooperative threads with stacks of their own, which AddressSanitizer is told about.
#pragma once

#include <ucontext.h>

#include <memory>

namespace tilesim::probe {

class Fiber {
 public:
  // The thread that is running now.
  Fiber() = default;
  // Starts in `body`, which must never return, when it is first switched to.
  explicit Fiber(void (*body)());
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Suspends this fiber, which is the running one, until another switches back to it.
  void switch_to(Fiber& next);

 private:
  static void start();
  static void arrive(void* fake_stack);

  ucontext_t context_{};
  void (*body_)() = nullptr;
  std::unique_ptr<char[]> stack_;
  const void* stack_bottom_ = nullptr;
  size_t stack_bytes_ = 0;
};

}  // namespace tilesim::probe
