// A race in the body of each kind of loop, which the thread sanitizer must report.
#include <string_view>

#include "stand_ins.hpp"

int main(int argc, char** argv) {
  constexpr int kItems = 2;
  int unguarded = 0;
  std::atomic<int> begun = 0;
  // Relaxed waiting puts the items on two threads, and orders nothing.
  const auto body = [&](int item) {
    begun.fetch_add(1, std::memory_order_relaxed);
    while (begun.load(std::memory_order_relaxed) < kItems) std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(10 * item));
    return unguarded += item;
  };
  if (argc > 1 && std::string_view(argv[1]) == "for") {
    tbb::parallel_for(0, kItems, body);
    return 0;
  }
  int next = 0;
  const auto dispatch = [&](tbb::flow_control& control) {
    if (next == kItems) control.stop();
    return next++;
  };
  tbb::parallel_pipeline(kItems,
                         tbb::make_filter<void, int>(tbb::filter_mode::serial_in_order, dispatch) &
                             tbb::make_filter<int, int>(tbb::filter_mode::parallel, body) &
                             tbb::make_filter<int, void>(tbb::filter_mode::serial_in_order, [](int) {}));
}
