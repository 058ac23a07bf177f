#include "serving/engine.hpp"

#include "workloads/models/layout_rules.hpp"

namespace tilesim::serving {

Engine::Engine(Pool& pool, Replica& replica, Ledger& ledger)
    : pool_(pool),
      stack_(pool.setup.stack),
      replica_(replica),
      ledger_(ledger),
      batches_(replica.caches.size()) {
  ranks_.reserve(replica.caches.size());
  for (PagedCache& cache : replica.caches) ranks_.emplace_back(pool.rules, cache, ledger);
}

// One rank's prompt holds up every rank's decodes, so it waits a while for the others to have one too.
bool Engine::plan(Seconds now, Seconds seen) {
  bool admits = true;
  if (ranks_.size() > 1) {
    const auto ready =
        std::ranges::count_if(ranks_, [&](const Scheduler& rank) { return rank.has_prompt(seen); });
    admits = ready == 0 || ready == std::ssize(ranks_) || held_back_ >= stack_.engine.rank_wait_steps ||
             !std::ranges::all_of(ranks_, &Scheduler::is_decoding);
    held_back_ = admits ? 0 : std::max<Count>(held_back_, 1);
  }
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank)
    ranks_[rank].plan(now, seen, admits, batches_[rank]);
  only_decodes_ = std::ranges::all_of(batches_, [](const Batch& batch) { return batch.prompt_tokens == 0; });
  return !std::ranges::all_of(batches_, &Batch::empty);
}

Count Engine::steady_steps(Seconds seen) const {
  if (!only_decodes_ || pool_.rules.lists_sequences || pool_.run.layout.pp > 1) return 1;
  Count steps =
      held_back_ > 0 ? stack_.engine.rank_wait_steps - held_back_ : std::numeric_limits<Count>::max();
  for (const Scheduler& rank : ranks_) {
    steps = std::min(steps, rank.steady_steps());
    if (rank.has_news(seen)) steps = std::min(steps, stack_.engine.poll_steps - unpolled_);
  }
  return std::max<Count>(1, steps);
}

Seconds Engine::with_host(const StepTime& time) const {
  const Run& run = pool_.run;
  if (run.conditions.launch == LaunchMode::kernel) return time.whole();
  Count sequences = 0;
  Count tokens = 0;
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    const Batch& batch = batches_[rank];
    sequences = std::max(sequences, batch.decodes + (batch.prompt_tokens > 0 ? 1 : 0));
    tokens = std::max(tokens, batch.decodes * (1 + pool_.rules.draft_tokens) + batch.prompt_tokens);
  }
  Seconds launching;
  if (!only_decodes_ && run.conditions.launch == LaunchMode::graph) {
    // Between one layer's attention and the next lies one graph.
    const double launches = tokens <= stack_.engine.graph_tokens
                                ? time.attention_launches + as_double(run.model->layers)
                                : time.launches;
    launching = stack_.engine.launch_host * launches;
  }
  const Seconds scheduling = stack_.step_host + stack_.serving.sequence_host * as_double(sequences);
  return stack_.host_in_series ? max(time.whole(), launching) + scheduling
                               : max(time.whole(), launching + scheduling);
}

Seconds Engine::through_stages(Seconds now, const StepTime& time, Seconds whole) {
  const Model& model = pool_.run.model.value();
  const Count stages = pool_.run.layout.pp;
  const Seconds layers = whole - time.head - time.sends;
  for (std::size_t stage = 0; const LayerRange& own : stages_of(model, stages)) {
    Seconds& free = replica_.stages_free[stage++];
    free = max(now, free) + layers * (as_double(own.end - own.first) / as_double(model.layers));
    if (own.end == model.layers) return free += time.head;
    now = free + time.sends / as_double(stages - 1);
  }
  return now;
}

Seconds Engine::end_of(Count steps) const {
  const double count = as_double(steps);
  const Seconds slope = planned_ > 1 ? (times_[1] - times_[0]) / as_double(planned_ - 1) : Seconds{};
  return run_.start + times_[0] * count + slope * (count * (count - 1) / 2);
}

std::optional<Seconds> Engine::start(Seconds now) {
  // The next step is planned while this one runs, so it knows only what had come when this one began.
  const bool follows = now == last_end_;
  if (!follows || !only_decodes_ || unpolled_ >= stack_.engine.poll_steps) {
    polled_ = follows && stack_.engine.plans_ahead ? last_start_ : now;
    unpolled_ = 0;
  }
  if (!plan(now, polled_) && (polled_ == now || !plan(now, polled_ = now))) return std::nullopt;

  busy_ = true;
  planned_ = steady_steps(polled_);
  const StepTime first = pool_.steps.time_of(batches_, recipes_[0]);
  device_times_[0] = first.whole();
  times_[0] = with_host(first);
  if (planned_ > 1) {
    for (Batch& batch : batches_) batch.grow(pool_.rules.yield * as_double(planned_ - 1));
    const StepTime last = pool_.steps.time_of(batches_, recipes_[1]);
    device_times_[1] = last.whole();
    times_[1] = with_host(last);
  }
  run_ = {planned_, now, now + times_[0]};
  run_.end = end_of(planned_);
  if (pool_.run.layout.pp > 1) run_.first_end = run_.end = through_stages(now, first, times_[0]);
  return run_.end;
}

std::optional<Seconds> Engine::cut_short(Seconds now) {
  if (run_.steps == 1) return std::nullopt;
  auto steps = std::clamp<Count>(static_cast<Count>((now - run_.start) / times_[0]), 1, run_.steps);
  while (steps > 1 && end_of(steps - 1) >= now) --steps;
  while (steps < run_.steps && end_of(steps) < now) ++steps;
  if (steps == run_.steps) return std::nullopt;
  run_.steps = steps;
  return run_.end = end_of(steps);
}

void Engine::finish() {
  const double steps = as_double(run_.steps);
  const double like_last = planned_ > 1 ? steps * (steps - 1) / 2 / as_double(planned_ - 1) : 0;
  StepTable::charge(recipes_[0], steps - like_last);
  if (like_last > 0) StepTable::charge(recipes_[1], like_last);
  host_time_ +=
      (times_[0] - device_times_[0]) * (steps - like_last) + (times_[1] - device_times_[1]) * like_last;
  ledger_.steps += steps;
  for (Scheduler& rank : ranks_) rank.commit(run_);
  if (held_back_ > 0) held_back_ += run_.steps;
  // Looks that fell within the run saw nothing new.
  unpolled_ = (unpolled_ + run_.steps - 1) % stack_.engine.poll_steps + 1;
  last_start_ = end_of(run_.steps - 1);
  last_end_ = run_.end;
  busy_ = false;
}

}  // namespace tilesim::serving
