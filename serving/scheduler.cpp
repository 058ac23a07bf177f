#include "serving/scheduler.hpp"

namespace tilesim::serving {
namespace {

// SGLang's rule for admission by share. The share falls while nothing is preempted.
constexpr double kFarthestOutlook = 4096;
constexpr double kFirstShare = 0.7;
constexpr double kLastShare = 0.1;
constexpr double kFallingSteps = 600;

constexpr double kRounding = 1e-9;

}  // namespace

Scheduler::Entry Scheduler::entry_of(RequestId id, Seconds since) const {
  const Request& request = ledger_.traffic.requests[id];
  return {
      id,   as_double(request.seq), rules_.duties == Duties::prefill ? 1 : as_double(request.out_len), 0, {},
      since};
}

PrefixId Scheduler::prefix_of(const Entry& entry) const { return ledger_.traffic.requests[entry.id].prefix; }

// For the step that follows `made` tokens.
Bytes Scheduler::bytes_for(const Entry& entry, double made) const {
  const double written = rules_.admission == Admission::whole ? entry.out_len : made;
  return size_.of(entry.seq + written + as_double(rules_.draft_tokens));
}

void Scheduler::enqueue(RequestId id, Seconds now) { waiting_.push_back(entry_of(id, now)); }

void Scheduler::receive(RequestId id, Seconds now) {
  Entry entry = entry_of(id, now);
  entry.held = bytes_for(entry, 0);
  entry.made = 1;
  ledger_.requests[id].first_token = now;
  --awaited_;
  if (entry.out_len > 1) return received_.push_back(entry);
  go_on(entry, now);
}

void Scheduler::let_go(RequestId id) {
  Entry entry = entry_of(id, {});
  entry.held = bytes_for(entry, 0);
  entry.shared = cache_.match(prefix_of(entry)).shared;
  entry.computed = entry.to_prefill();
  release(entry);
}

bool Scheduler::has_room(const Entry& entry, const PagedCache::Match& match) const {
  Bytes needed = bytes_for(entry, entry.made) - match.in_use;
  const Count others = running() + awaited_ + std::ssize(received_);
  if (others == 0) return needed <= cache_.free();
  if (!decodes_planned_) needed += next_.growth;
  if (rules_.admission == Admission::share) {
    double outlook = std::min(entry.out_len - entry.made, kFarthestOutlook) +
                     next_.outlook * std::max(kLastShare, kFirstShare * caution_);
    for (const Entry& other : prefilling_) outlook += std::min(other.out_len - other.made, kFarthestOutlook);
    needed += size_.full * outlook;
  }
  if (rules_.duties == Duties::decode && rules_.admission != Admission::whole)
    needed += size_.full * product(rules_.spare_tokens, others + 1);
  return needed <= cache_.free();
}

// Of a preempted request's pages, those at its head that nothing has taken since.
Count Scheduler::still_cached(const Entry& entry) const {
  if (entry.lost == 0 || !rules_.keeps_pages) return 0;
  const double tokens =
      std::clamp((entry.lost_until - cache_.allocated()) / size_.token(), 0.0, as_double(entry.lost));
  return static_cast<Count>(std::floor(tokens / size_.page) * size_.page);
}

void Scheduler::admit(Entry& entry, const PagedCache::Match& match) {
  entry.held = bytes_for(entry, entry.made);
  entry.shared = match.shared;
  cache_.hold(prefix_of(entry));
  cache_.take(entry.held - entry.shared);
}

void Scheduler::release(const Entry& entry) {
  cache_.take(entry.shared - entry.held);
  cache_.release(prefix_of(entry), entry.computed);
}

// A decode pool reserves room for a prompt before the other pool may start on it.
void Scheduler::take_in(Seconds seen) {
  for (; !received_.empty() && received_.front().since <= seen && running() < rules_.max_batch;
       received_.pop_front())
    count_in(decoding_.emplace_back(received_.front()));
  for (; !waiting_.empty() && waiting_.front().made == 0; waiting_.pop_front()) {
    Entry& entry = waiting_.front();
    if (entry.since > seen || !has_room(entry, {})) break;
    admit(entry, {});
    reserved.push_back(entry.id);
    ++awaited_;
  }
}

bool Scheduler::has_prompt(Seconds seen) const {
  if (!prefilling_.empty()) return true;
  if (waiting_.empty() || running() >= rules_.max_batch) return false;
  const Entry& first = waiting_.front();
  if (first.made == 0 && (first.since > seen || rules_.duties == Duties::decode)) return false;
  return has_room(first, cache_.match(prefix_of(first)));
}

bool Scheduler::has_news(Seconds seen) const {
  const bool has_place = running() < rules_.max_batch;
  if (!received_.empty() && has_place) return true;
  return !waiting_.empty() && waiting_.front().since > seen && (has_place || rules_.duties == Duties::decode);
}

void Scheduler::plan_prompts(Seconds now, Seconds seen, bool admits, Count budget, Batch& batch) {
  for (std::size_t index = 0; budget > 0; ++index) {
    if (index == prefilling_.size()) {
      if (!admits || waiting_.empty() || running() >= rules_.max_batch) break;
      Entry entry = waiting_.front();
      if (entry.made == 0 && (entry.since > seen || rules_.duties == Duties::decode)) break;
      const PagedCache::Match match = cache_.match(prefix_of(entry));
      // The last token is always computed, for its logits.
      entry.computed = std::min(std::max(match.tokens, still_cached(entry)), entry.to_prefill() - 1);
      const bool may_cut = rules_.chunks || entry.to_prefill() > rules_.batch_tokens;
      if ((!may_cut && entry.to_prefill() - entry.computed > budget) || !has_room(entry, match)) break;
      admit(entry, match);
      if (ServedRequest& record = ledger_.requests[entry.id]; record.preemptions == 0)
        std::tie(record.started, record.cached_tokens) = std::pair(now, entry.computed);
      prefilling_.push_back(entry);
      waiting_.pop_front();
    }
    Entry& entry = prefilling_[index];
    entry.chunk = std::min(budget, entry.to_prefill() - entry.computed);
    budget -= entry.chunk;
    batch.add_chunk(entry.chunk, entry.computed);
    if (rules_.lists_sequences) batch.sequences.push_back({1, entry.chunk, entry.computed + entry.chunk});
  }
}

// The newest request loses its pages, and later computes its prompt and its output again. Under admission by
// share it is the one with the least output, and the engine grows cautious again.
void Scheduler::preempt() {
  std::vector<Entry>& group = prefilling_.empty() ? decoding_ : prefilling_;
  auto victim = group.end() - 1;
  if (rules_.admission == Admission::share) {
    victim = std::ranges::min_element(group.rbegin(), group.rend(), {}, &Entry::made).base() - 1;
    caution_ = 1;
  }
  release(*victim);
  victim->lost = prefilling_.empty() ? victim->to_prefill() - 1 : victim->computed;
  victim->lost_until = cache_.allocated() + cache_.free();
  ++ledger_.requests[victim->id].preemptions;
  waiting_.push_front(*victim);
  group.erase(victim);
  recount();
}

// Returns whether nothing had to give way.
bool Scheduler::make_room() {
  const bool had_room = next_.growth <= cache_.free();
  while (next_.growth > cache_.free()) preempt();
  if (!next_.growth) return had_room;
  cache_.take(std::exchange(next_.growth, {}));
  for (Entry& entry : decoding_) entry.held = bytes_for(entry, entry.made);
  return had_room;
}

void Scheduler::plan(Seconds now, Seconds seen, bool admits, Batch& batch) {
  batch = {};
  decodes_planned_ = false;
  if (running() == 0) caution_ = 1;
  if (rules_.duties == Duties::decode) take_in(seen);
  if (!rules_.mixes) plan_prompts(now, seen, admits, rules_.batch_tokens, batch);
  if (!batch.empty()) return;

  admits = make_room() && admits;
  decodes_planned_ = true;
  batch.decodes = std::ssize(decoding_);
  batch.contexts = next_.contexts;
  batch.longest = next_.longest;
  const Count carried = 1 + rules_.draft_tokens;
  for (const Entry& entry : rules_.lists_sequences ? std::span(decoding_) : std::span<Entry>())
    batch.sequences.push_back({1, carried, entry.to_prefill() + rules_.draft_tokens});
  if (rules_.mixes || batch.empty())
    plan_prompts(now, seen, admits || batch.empty(), rules_.batch_tokens - batch.decodes * carried, batch);
}

Count Scheduler::steady_steps() const {
  constexpr double kEndless = 1e9;
  if (decoding_.empty()) return static_cast<Count>(kEndless);
  const double count = as_double(decoding_.size());
  double steps = std::ceil(next_.least_left / rules_.yield - kRounding);
  // A step's time is linear in the context only for so long.
  steps = std::min(steps, (64 + next_.contexts / count / 8) / rules_.yield);
  if (rules_.admission != Admission::whole && size_.token())
    steps = std::min(steps, 1 + (cache_.free() / size_.token() / count - size_.page) / rules_.yield);
  // A falling share may let the next request in.
  if (rules_.admission == Admission::share && !waiting_.empty()) steps = std::min(steps, kFallingSteps / 40);
  return static_cast<Count>(std::max(1.0, steps));
}

void Scheduler::count_in(const Entry& entry) {
  const double context = entry.seq + entry.made + as_double(rules_.draft_tokens);
  const double left = entry.out_len - entry.made;
  next_.least_left = next_.contexts == 0 ? left : std::min(next_.least_left, left);
  next_.contexts += context;
  next_.longest = std::max(next_.longest, context);
  next_.outlook += std::min(left, kFarthestOutlook);
  next_.growth += bytes_for(entry, entry.made) - entry.held;
}

void Scheduler::recount() {
  next_ = {};
  for (const Entry& entry : decoding_) count_in(entry);
}

void Scheduler::go_on(Entry& entry, Seconds now) {
  if (entry.made < entry.out_len - kRounding) return count_in(decoding_.emplace_back(entry));
  ledger_.requests[entry.id].end = now;
  finished.push_back(entry.id);
  if (rules_.duties != Duties::prefill) release(entry);
}

void Scheduler::commit_decodes(const StepRun& run) {
  const double steps = as_double(run.steps);
  const double count = as_double(decoding_.size());
  ledger_.decode_steps += steps;
  ledger_.decodes += steps * count;
  if (run.steps > 1) ledger_.gaps.add((run.end - run.first_end) / (steps - 1), (steps - 1) * count);
  caution_ = std::max(0.0, caution_ - steps / kFallingSteps * (1 - kLastShare / kFirstShare));

  // Most had their last token at one moment, so their gaps are counted together.
  const Seconds usual = decoding_.front().since;
  double alike = 0;
  Bytes grown;
  for (Entry& entry : decoding_) {
    if (entry.since == usual) {
      ++alike;
    } else {
      ledger_.gaps.add(run.first_end - entry.since, 1);
    }
    entry.since = run.end;
    entry.made += steps * rules_.yield;
    if (run.steps > 1) {
      const Bytes held = bytes_for(entry, entry.made - rules_.yield);
      grown += held - std::exchange(entry.held, held);
    }
  }
  ledger_.gaps.add(run.first_end - usual, alike);
  cache_.take(grown);
  if (next_.least_left <= steps * rules_.yield + kRounding) {
    std::erase_if(decoding_, [&](Entry& entry) {
      const bool done = entry.made >= entry.out_len - kRounding;
      if (done) go_on(entry, run.end);
      return done;
    });
  }
  recount();
}

void Scheduler::commit_prompts(Seconds end) {
  std::erase_if(prefilling_, [&](Entry& entry) {
    ledger_.prefilled_tokens += as_double(entry.chunk);
    entry.computed += std::exchange(entry.chunk, 0);
    if (entry.computed < entry.to_prefill()) return false;
    if (entry.made == 0) {
      ledger_.requests[entry.id].first_token = end;
    } else {
      ledger_.gaps.add(end - entry.since, 1);
    }
    entry.since = end;
    ++entry.made;
    go_on(entry, end);
    return true;
  });
}

void Scheduler::commit(const StepRun& run) {
  if (std::exchange(decodes_planned_, false) && !decoding_.empty()) commit_decodes(run);
  if (!prefilling_.empty()) commit_prompts(run.end);
}

}  // namespace tilesim::serving
