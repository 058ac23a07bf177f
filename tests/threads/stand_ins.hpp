// The part of oneTBB that tilesim uses, on std::thread, for the thread sanitizer alone. It sees how these
// order their threads. They order no more than oneTBB promises, so a race in a loop's body stays a race.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <tuple>
#include <vector>

namespace tbb {
namespace stand_in {

// Even one core runs several threads.
inline thread_local int threads = 4;

// Runs `work` on each thread of the arena. Loops within it are serial.
template <class Work>
void on_each_thread(const Work& work) {
  if (threads == 1) return work();
  std::vector<std::future<void>> running(threads);
  for (std::future<void>& one : running) {
    one = std::async(std::launch::async, [&] {
      threads = 1;
      work();
    });
  }
  for (std::future<void>& one : running) one.get();
}

}  // namespace stand_in

namespace this_task_arena {
inline int max_concurrency() { return stand_in::threads; }
}  // namespace this_task_arena

class task_arena {
 public:
  static constexpr int automatic = 4;

  explicit task_arena(int threads) : threads_(threads) {}

  template <class Work>
  void execute(const Work& work) const {
    std::async(std::launch::async, [&] {
      stand_in::threads = threads_;
      work();
    }).get();
  }

 private:
  int threads_;
};

template <class Index, class Body>
void parallel_for(Index first, Index end, const Body& body) {
  std::atomic<Index> next = first;
  stand_in::on_each_thread([&] {
    for (Index index; (index = next.fetch_add(1, std::memory_order_relaxed)) < end;) body(index);
  });
}

template <class Items, class Body>
void parallel_for_each(Items& items, const Body& body) {
  parallel_for(std::size_t{0}, items.size(), [&](std::size_t index) { body(items[index]); });
}

template <class Item>
class concurrent_bounded_queue {
 public:
  void set_capacity(std::size_t capacity) { capacity_ = capacity; }

  void push(Item item) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return items_.size() < capacity_; });
    items_.push_back(std::move(item));
    changed_.notify_all();
  }

  void pop(Item& item) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !items_.empty(); });
    item = std::move(items_.front());
    items_.pop_front();
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_;
  std::size_t capacity_ = -1;
};

// A pipeline has three stages here: serial, parallel and serial again.
enum class filter_mode { serial_in_order, parallel };

struct flow_control {
  bool stopped = false;
  void stop() { stopped = true; }
};

template <class... Bodies>
struct stages {
  std::tuple<Bodies...> bodies;

  template <class Last>
  stages<Bodies..., Last> operator&(const stages<Last>& last) const {
    return {std::tuple_cat(bodies, last.bodies)};
  }
};

template <class In, class Out, class Body>
stages<Body> make_filter(filter_mode /*mode*/, const Body& body) {
  return {{body}};
}

// A thread holds its item until its turn comes, so no more are alive than there are threads.
template <class Deal, class Work, class Take>
void parallel_pipeline(std::size_t /*most_alive*/, const stages<Deal, Work, Take>& pipeline) {
  std::mutex dealing;
  flow_control control;
  std::size_t dispatched = 0;
  std::mutex taking;
  std::condition_variable turned;
  std::size_t taken = 0;
  bool failed = false;

  const auto pass_one = [&] {
    std::unique_lock lock(dealing);
    if (control.stopped) return false;
    auto item = std::get<0>(pipeline.bodies)(control);
    if (control.stopped) return false;
    const std::size_t turn = dispatched++;
    lock.unlock();
    auto product = std::get<1>(pipeline.bodies)(std::move(item));
    lock = std::unique_lock(taking);
    turned.wait(lock, [&] { return failed || taken == turn; });
    if (failed) return false;
    std::get<2>(pipeline.bodies)(std::move(product));
    ++taken;
    turned.notify_all();
    return true;
  };
  stand_in::on_each_thread([&] {
    try {
      while (pass_one()) continue;
    } catch (...) {
      const std::lock_guard lock(taking);
      failed = true;
      turned.notify_all();
      throw;
    }
  });
}

}  // namespace tbb
