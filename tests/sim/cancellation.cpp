#include "sim/cancellation.hpp"

#include "catch.hpp"
#include "sim/engine.hpp"

namespace tilesim::sim {
namespace {

TEST_CASE("a run ends soon after a stop is requested, and only within its scope") {
  constexpr TaskId kTasks = 100'000;
  TaskGraph chain;
  for (TaskId last = kNone; chain.tasks().size() < kTasks;) last = chain.add_task({.work = 1}, {last});
  struct Stopper : Observer {
    std::stop_source source;
    TaskId latest = 0;
    void finished(TaskId task, Ticks /*now*/, ResourceId /*limit*/) override {
      if ((latest = task) == kTasks / 10) source.request_stop();
    }
  } stopper;
  {
    const CancellationScope scope(stopper.source.get_token());
    CHECK_THROWS_AS(run(chain, std::array<Observer*, 1>{&stopper}), Cancelled);
  }
  CHECK(stopper.latest < kTasks / 5);
  CHECK(to_seconds(run(chain)).value == Approx(kTasks));
}

}  // namespace
}  // namespace tilesim::sim
