// One batch at a time on one replica: its ranks in lockstep, and the host beside the devices.
#pragma once

#include "serving/pool.hpp"

namespace tilesim::serving {

// What the batches that are under way in one pipeline share.
struct Replica {
  std::deque<PagedCache> caches;     // of each rank
  std::vector<Seconds> stages_free;  // from when
  std::vector<Seconds> links_free;   // of each rank, for transfers between pools
};

// A pipeline keeps a batch under way for each stage, so it has so many of these.
class Engine {
 public:
  Engine(Pool& pool, Replica& replica, Ledger& ledger);

  // Starts a step, or a run of decode steps. Returns when that ends; nothing if there is no work.
  std::optional<Seconds> start(Seconds now);
  // Ends the run with the step that is under way, since something has come. Returns the end, if that has
  // moved.
  std::optional<Seconds> cut_short(Seconds now);
  void finish();

  bool busy() const { return busy_; }
  std::vector<Scheduler>& ranks() { return ranks_; }
  const std::vector<Scheduler>& ranks() const { return ranks_; }
  Replica& replica() { return replica_; }
  // For which the devices waited for the host.
  Seconds host_time() const { return host_time_; }

 private:
  bool plan(Seconds now, Seconds seen);
  Count steady_steps(Seconds seen) const;
  Seconds with_host(const StepTime& time) const;
  Seconds through_stages(Seconds now, const StepTime& time, Seconds whole);
  Seconds end_of(Count steps) const;

  Pool& pool_;
  const Stack& stack_;
  Replica& replica_;
  Ledger& ledger_;
  std::vector<Scheduler> ranks_;
  std::vector<Batch> batches_;

  bool busy_ = false;
  bool only_decodes_ = false;
  Count held_back_ = 0;  // steps for which a prompt has waited for the other ranks
  Count unpolled_ = 0;   // steps since the last look for new requests
  Seconds polled_;       // what that look saw
  Seconds last_start_;   // of the last step
  Seconds last_end_{-1};
  Seconds host_time_;

  // A run's steps grow evenly from its first to the last that was planned.
  StepRun run_;
  Count planned_ = 1;
  std::array<Seconds, 2> times_{};
  std::array<Seconds, 2> device_times_{};
  std::array<StepTable::Recipe, 2> recipes_;
};

}  // namespace tilesim::serving
