// Streams that share a device, against closed forms.
#include "hw_models/machine/machine.hpp"

#include <random>

#include "catch.hpp"

namespace tilesim {
namespace {

Work work_on(std::size_t resource, double share, double seconds) {
  Work work{.time = Seconds{seconds}};
  work.load[resource] = share;
  return work;
}

double end_of(const std::vector<sim::Span>& spans, sim::TaskId task) {
  return sim::to_seconds(spans[task].end).value;
}

TEST_CASE("streams that ask too much of one resource slow each other by the excess") {
  std::mt19937 random(GENERATE(1, 2, 3));
  const auto draw = [&] { return 0.05 + static_cast<double>(random() % 950) / 1000; };
  for (std::size_t resource = 0; resource < Load{}.size(); ++resource) {
    const std::size_t streams = 2 + random() % 6;
    Machine machine;
    std::vector<std::pair<double, double>> asked;  // the time and the share of each, the shortest first
    for (double time = 0; asked.size() < streams;) {
      time += draw();
      asked.emplace_back(time, draw());
      machine.submit(machine.add_stream(), work_on(resource, asked.back().second, time));
    }
    const std::vector<sim::Span> spans = machine.run();
    double now = 0;
    for (sim::TaskId first = 0; first < streams; ++first) {
      double demand = 0;
      for (std::size_t still = first; still < streams; ++still) demand += asked[still].second;
      now += (asked[first].first - (first == 0 ? 0 : asked[first - 1].first)) * std::max(1.0, demand);
      CHECK(end_of(spans, first) == Approx(now));
    }
  }
}

TEST_CASE("work on other resources or other devices is not slowed, and a stream keeps its order") {
  Machine machine(2);
  const Machine::StreamId first = machine.add_stream(0);
  const sim::TaskId kernel = machine.submit(first, work_on(kCoreLoad, 1, 3));
  const sim::TaskId next = machine.submit(first, work_on(kCoreLoad, 1, 1));
  const sim::TaskId transfer = machine.submit(machine.add_stream(0), work_on(kLinkLoad, 1, 2));
  const sim::TaskId elsewhere = machine.submit(machine.add_stream(1), work_on(kCoreLoad, 1, 5), {transfer});
  const std::vector<sim::Span> spans = machine.run();
  CHECK(end_of(spans, kernel) == Approx(3));
  CHECK(end_of(spans, next) == Approx(4));
  CHECK(end_of(spans, transfer) == Approx(2));
  CHECK(end_of(spans, elsewhere) == Approx(7));
}

}  // namespace
}  // namespace tilesim
