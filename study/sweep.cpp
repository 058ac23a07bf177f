#include "study/sweep.hpp"
#include "sim/cancellation.hpp"

#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <future>

namespace tilesim {

PointRange shard_of(Count points, std::string_view shard) {
  const std::vector<std::string> parts = split(shard, '/');
  if (parts.size() != 2) throw InputError("'{}' is not I/N, such as 2/8", shard);
  const Count index = parse_count(parts[0]);
  const Count shards = parse_count(parts[1]);
  if (index < 1 || index > shards || shards > kMostPoints)
    throw InputError("'{}' is not a shard: they count from 1/N to N/N, and N is at most {}", shard,
                     kMostPoints);
  return {points * (index - 1) / shards, points * index / shards};
}

bool run_points(const Study& study, PointRange range, Count jobs, const std::function<bool(Row)>& take) {
  // Rows that may wait behind a slow point, for each thread. This bounds the memory.
  constexpr int kLead = 64;
  if (range.first < 0 || range.size() < 0 || range.end > study.size())
    throw InputError("points {} to {} are not among the study's {}", range.first, range.end, study.size());
  const Count cores = tbb::this_task_arena::max_concurrency();
  const int threads = static_cast<int>(jobs > 0 ? std::min(jobs, cores) : cores);
  if (threads == 1) {
    // Waking another thread for each row would cost a good part of the point.
    Count point = range.first;
    while (point < range.end && take(study.row(point))) ++point;
    return point == range.end;
  }
  tbb::concurrent_bounded_queue<Row> finished;  // an empty row is the end
  finished.set_capacity(kLead * threads);
  std::atomic<bool> cancelled = false;

  Count next = range.first;
  const auto deal = [&](tbb::flow_control& control) {
    if (next == range.end || cancelled) control.stop();
    return next++;
  };
  const auto simulate = [&, token = sim::CancellationScope::current()](Count point) {
    const sim::CancellationScope scope(token);
    return cancelled ? Row() : study.row(point);
  };
  const auto hand_over = [&](Row row) {
    if (!row.empty()) finished.push(std::move(row));
  };
  const auto pipeline = tbb::make_filter<void, Count>(tbb::filter_mode::serial_in_order, deal) &
                        tbb::make_filter<Count, Row>(tbb::filter_mode::parallel, simulate) &
                        tbb::make_filter<Row, void>(tbb::filter_mode::serial_in_order, hand_over);
  std::future<void> running = std::async(std::launch::async, [&] {
    try {
      tbb::task_arena(threads).execute(
          [&] { tbb::parallel_pipeline(static_cast<std::size_t>(kLead) * threads, pipeline); });
    } catch (...) {
      finished.push({});
      throw;
    }
    finished.push({});
  });

  std::exception_ptr failure;
  for (Row row; finished.pop(row), !row.empty(); row.clear()) {
    try {
      if (!cancelled && !take(std::move(row))) cancelled = true;
    } catch (...) {
      failure = std::current_exception();
      cancelled = true;
    }
  }
  if (failure) std::rethrow_exception(failure);
  if (!cancelled) running.get();
  return !cancelled;
}

}  // namespace tilesim
