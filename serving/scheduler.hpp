// One rank's continuous batching: which requests are in the next step, and which hold the cache.
#pragma once

#include <deque>

#include "serving/batch.hpp"
#include "serving/ledger.hpp"
#include "serving/paged_cache.hpp"

namespace tilesim::serving {

enum class Duties { both, prefill, decode };

struct SchedulerRules : StepLimits {
  Duties duties = Duties::both;
  bool mixes = true;
  bool chunks = true;
  Admission admission = Admission::prompt;
  Count spare_tokens = 0;
  Count draft_tokens = 0;
  double yield = 1;  // tokens that a decode step makes
  bool lists_sequences = false;
  bool keeps_pages = false;  // that are freed, for a prefix cache
};

// Steps that follow each other with the same batch.
struct StepRun {
  Count steps = 1;
  Seconds start;
  Seconds first_end;
  Seconds end;
};

class Scheduler {
 public:
  Scheduler(const SchedulerRules& rules, PagedCache& cache, Ledger& ledger)
      : rules_(rules), cache_(cache), size_(cache.size()), ledger_(ledger) {}

  void enqueue(RequestId id, Seconds now);
  // In a decode pool: the cache of a request that was `reserved` has arrived.
  void receive(RequestId id, Seconds now);
  // In a prefill pool: that of one that was `finished` has left.
  void let_go(RequestId id);

  // Requests that came after `seen` are not known yet. Without `admits`, no new prompt starts.
  void plan(Seconds now, Seconds seen, bool admits, Batch& batch);
  // How often the planned batch of decodes can run before anything changes.
  Count steady_steps() const;
  void commit(const StepRun& run);

  // Whether a prompt could start, or go on, in the next step.
  bool has_prompt(Seconds seen) const;
  bool has_news(Seconds seen) const;
  bool is_decoding() const { return !decoding_.empty(); }
  Count running() const { return std::ssize(decoding_) + std::ssize(prefilling_); }
  Count queued() const { return std::ssize(waiting_) + std::ssize(received_); }
  const PagedCache& cache() const { return cache_; }

  // For the caller to take.
  std::vector<RequestId> reserved;
  std::vector<RequestId> finished;

 private:
  struct Entry {
    RequestId id = 0;
    double seq = 0;
    double out_len = 0;
    double made = 0;  // tokens of its output; with speculation, a mean
    Bytes held;       // with its prefix
    Seconds since;    // its arrival, and later its last token
    Bytes shared = {};
    Count computed = 0;     // of its prefill
    Count chunk = 0;        // in the step under way
    Count lost = 0;         // tokens that it had in the cache when it was preempted
    Bytes lost_until = {};  // the cache's `allocated` at which the last of those pages goes

    Count to_prefill() const { return static_cast<Count>(seq + made); }
  };

  // Of the decodes, for their next step.
  struct Decodes {
    double contexts = 0;
    double longest = 0;
    double least_left = 0;
    double outlook = 0;  // tokens that they may still write, as far as the engine looks
    Bytes growth;
  };

  Entry entry_of(RequestId id, Seconds since) const;
  PrefixId prefix_of(const Entry& entry) const;
  Bytes bytes_for(const Entry& entry, double made) const;
  bool has_room(const Entry& entry, const PagedCache::Match& match) const;
  Count still_cached(const Entry& entry) const;
  void admit(Entry& entry, const PagedCache::Match& match);
  void release(const Entry& entry);
  void take_in(Seconds seen);
  void plan_prompts(Seconds now, Seconds seen, bool admits, Count budget, Batch& batch);
  bool make_room();
  void preempt();
  void count_in(const Entry& entry);
  void recount();
  void commit_decodes(const StepRun& run);
  void commit_prompts(Seconds end);
  void go_on(Entry& entry, Seconds now);

  SchedulerRules rules_;
  PagedCache& cache_;
  CacheSize size_;
  Ledger& ledger_;
  std::deque<Entry> waiting_;
  std::deque<Entry> received_;
  std::vector<Entry> prefilling_;
  std::vector<Entry> decoding_;  // the oldest first
  Count awaited_ = 0;            // requests that are with the prefill pool
  Decodes next_;
  bool decodes_planned_ = false;
  double caution_ = 1;  // the share of the outlook that admission keeps free, against its first value
};

}  // namespace tilesim::serving
