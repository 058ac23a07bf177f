// The events of one run of a server: clients, the router, engines, and transfers between pools.
#pragma once

#include <queue>

#include "serving/engine.hpp"

namespace tilesim::serving {

// The network's time for a request's KV cache.
struct TransferTime {
  Seconds latency;
  Bandwidth rate;

  Seconds of(Bytes bytes) const { return latency + bytes / rate; }
};

class Cluster {
 public:
  // It refers to all of these. A second pool takes the prompts.
  Cluster(std::deque<Pool>& pools, TransferTime transfer, const Traffic& traffic, const ServingLoad& load);

  // Returns the requests, the samples, and the figures of steps and caches.
  Served run(Progress progress);

  // Of all a pool's engines.
  Seconds host_time(std::size_t pool) const;
  Bytes peak_cache() const;

 private:
  enum class Kind { due, tokenised, transferred, step_end };
  struct Event {
    Seconds time;
    Kind kind;
    std::uint64_t order;
    std::uint32_t subject;  // a request, or an engine

    bool operator>(const Event& other) const {
      return std::tie(time.value, kind, order) > std::tie(other.time.value, other.kind, other.order);
    }
  };

  // A scheduler, as the router sees it.
  struct Seat {
    std::uint32_t engine;
    std::uint32_t rank;
    std::uint32_t replica;
    Count outstanding = 0;
  };

  struct Side {
    std::vector<Seat> seats;
    std::vector<std::uint32_t> seat_of;  // each request's
    std::size_t turn = 0;
    std::size_t first_engine = 0;
  };

  void add_pool(Pool& pool);
  std::uint64_t post(Seconds time, Kind kind, std::uint32_t subject);
  Scheduler& scheduler_of(const Seat& seat) { return engines_[seat.engine].ranks()[seat.rank]; }
  Seat& seat_of(std::size_t side, RequestId id) { return sides_[side].seats[sides_[side].seat_of[id]]; }
  Seat& route(std::size_t side, RequestId id);
  void send_due();
  void wake(std::uint32_t engine);
  void wake_replica(std::uint32_t engine);
  void step(std::uint32_t engine);
  void pass_on(std::uint32_t engine);
  void start_transfer(RequestId id);
  void end_transfer(RequestId id);
  void sample();

  std::deque<Pool>& pools_;
  TransferTime transfer_;
  const ServingLoad& load_;
  Ledger ledger_;
  std::deque<Replica> replicas_;
  std::deque<Engine> engines_;
  std::vector<std::uint64_t> awaited_;  // for each engine, its one event that still counts; 0 for none
  std::vector<Side> sides_;             // one for each pool
  std::vector<Seconds> tokenisers_free_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::uint64_t posted_ = 0;
  Seconds now_;
  std::size_t sent_ = 0;
  std::size_t ended_ = 0;
  bool due_posted_ = false;
  std::vector<ServerSample> samples_;
  Seconds sample_gap_{1e-3};
};

}  // namespace tilesim::serving
