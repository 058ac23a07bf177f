#include "fibers.hpp"

#include <cstdlib>

// Declared here, as some compilers ship AddressSanitizer without its headers.
extern "C" {
void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, size_t size);
void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, size_t* old_size);
}

namespace tilesim::probe {
namespace {

constexpr size_t kStackBytes = 64 << 10;

Fiber* leaving = nullptr;
Fiber* entering = nullptr;

}  // namespace

Fiber::Fiber(void (*body)())
    : body_(body), stack_(new char[kStackBytes]), stack_bottom_(stack_.get()), stack_bytes_(kStackBytes) {
  if (getcontext(&context_) != 0) std::abort();
  context_.uc_stack.ss_sp = stack_.get();
  context_.uc_stack.ss_size = kStackBytes;
  makecontext(&context_, start, 0);
}

void Fiber::start() {
  arrive(nullptr);
  entering->body_();
}

void Fiber::arrive(void* fake_stack) {
  __sanitizer_finish_switch_fiber(fake_stack, &leaving->stack_bottom_, &leaving->stack_bytes_);
}

// Not swapcontext: the sanitizer would wipe the stack's red zones at every switch.
void Fiber::switch_to(Fiber& next) {
  leaving = this;
  entering = &next;
  void* fake_stack = nullptr;
  volatile bool resumed = false;
  if (getcontext(&context_) != 0) std::abort();
  if (!resumed) {
    resumed = true;
    __sanitizer_start_switch_fiber(&fake_stack, next.stack_bottom_, next.stack_bytes_);
    setcontext(&next.context_);
  }
  arrive(fake_stack);
}

}  // namespace tilesim::probe
