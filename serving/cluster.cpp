#include "serving/cluster.hpp"

#include "sim/cancellation.hpp"

namespace tilesim::serving {
namespace {

constexpr std::size_t kDecodeSide = 0;
constexpr std::size_t kPrefillSide = 1;

}  // namespace

Cluster::Cluster(std::deque<Pool>& pools, TransferTime transfer, const Traffic& traffic,
                 const ServingLoad& load)
    : pools_(pools), transfer_(transfer), load_(load), ledger_{traffic} {
  ledger_.requests.reserve(traffic.requests.size());
  for (const Request& request : traffic.requests)
    ledger_.requests.push_back({.seq = request.seq, .out_len = request.out_len});
  for (Pool& pool : pools) add_pool(pool);
  awaited_.resize(engines_.size());
  tokenisers_free_.resize(static_cast<std::size_t>(load.replicas));
}

void Cluster::add_pool(Pool& pool) {
  const Layout& layout = pool.run.layout;
  Side& side = sides_.emplace_back(Side{.first_engine = engines_.size()});
  side.seat_of.resize(ledger_.requests.size());
  for (Count index = 0; index < pool.engines; ++index) {
    Replica& replica = replicas_.emplace_back();
    for (Count rank = 0; rank < layout.dp; ++rank) {
      replica.caches.emplace_back(
          pool.cache.size, pool.cache.capacity,
          pool.rules.keeps_pages ? std::span(ledger_.traffic.prefixes) : std::span<const PrefixBlock>());
    }
    replica.stages_free.resize(static_cast<std::size_t>(layout.pp));
    replica.links_free.resize(replica.caches.size());
    for (Count lane = 0; lane < layout.pp; ++lane) {
      for (Count rank = 0; rank < layout.dp; ++rank) {
        side.seats.push_back({static_cast<std::uint32_t>(engines_.size()), static_cast<std::uint32_t>(rank),
                              static_cast<std::uint32_t>(index * load_.replicas / pool.engines)});
      }
      engines_.emplace_back(pool, replica, ledger_);
    }
  }
}

std::uint64_t Cluster::post(Seconds time, Kind kind, std::uint32_t subject) {
  events_.push({time, kind, ++posted_, subject});
  return posted_;
}

// Ties go round, so that replicas and ranks take turns.
Cluster::Seat& Cluster::route(std::size_t side, RequestId id) {
  std::vector<Seat>& seats = sides_[side].seats;
  std::size_t& turn = sides_[side].turn;
  const Request& request = ledger_.traffic.requests[id];
  // A whole prompt in the cache is worth a few more requests in the queue.
  constexpr double kHitWorth = 4;
  const auto burden = [&](const Seat& seat) {
    const double hit = load_.router == Router::prefix
                           ? as_double(scheduler_of(seat).cache().match(request.prefix).tokens)
                           : 0;
    return as_double(seat.outstanding) - kHitWorth * hit / as_double(request.seq);
  };
  std::size_t best = turn;
  double least = burden(seats[best]);
  for (std::size_t ahead = 1; load_.router != Router::round_robin && ahead < seats.size(); ++ahead) {
    const std::size_t other = (turn + ahead) % seats.size();
    if (const double own = burden(seats[other]); own < least) std::tie(best, least) = std::pair(other, own);
  }
  turn = (best + 1) % seats.size();
  sides_[side].seat_of[id] = static_cast<std::uint32_t>(best);
  ++seats[best].outstanding;
  return seats[best];
}

// The way to the server and the way back are both counted before the first step, which changes no time that a
// client sees.
void Cluster::send_due() {
  const std::vector<Request>& requests = ledger_.traffic.requests;
  const Pool& front = pools_.front();
  const bool hosted = front.run.conditions.launch != LaunchMode::kernel;
  const EnginePolicy& engine = front.setup.stack.engine;
  while (sent_ < requests.size() &&
         (load_.concurrency == 0 || static_cast<Count>(sent_ - ended_) < load_.concurrency)) {
    if (requests[sent_].arrival > now_) {
      if (!std::exchange(due_posted_, true)) post(requests[sent_].arrival, Kind::due, 0);
      return;
    }
    const auto id = static_cast<RequestId>(sent_++);
    const Seat& seat = route(kDecodeSide, id);
    ledger_.requests[id].sent = now_;
    ledger_.requests[id].replica = seat.replica;
    Seconds& tokeniser = tokenisers_free_[seat.replica];
    tokeniser = max(tokeniser, now_) + engine.token_host * as_double(requests[id].seq);
    post(hosted ? tokeniser + engine.request_host : now_, Kind::tokenised, id);
  }
}

void Cluster::wake(std::uint32_t engine) {
  if (!engines_[engine].busy()) {
    if (awaited_[engine] == 0) awaited_[engine] = post(now_, Kind::step_end, engine);
  } else if (const std::optional<Seconds> end = engines_[engine].cut_short(now_)) {
    awaited_[engine] = post(*end, Kind::step_end, engine);
  }
}

// The batches of a pipeline share a cache, so room that one leaves may be what another waits for.
void Cluster::wake_replica(std::uint32_t engine) {
  const Replica* replica = &engines_[engine].replica();
  std::uint32_t lane = engine;
  while (lane > 0 && &engines_[lane - 1].replica() == replica) --lane;
  for (; lane < engines_.size() && &engines_[lane].replica() == replica; ++lane) {
    const auto waits = [](const Scheduler& rank) { return rank.queued() > 0; };
    if (lane != engine && std::ranges::any_of(engines_[lane].ranks(), waits)) wake(lane);
  }
}

void Cluster::pass_on(std::uint32_t engine) {
  const bool prefills = sides_.size() > 1 && engine >= sides_[kPrefillSide].first_engine;
  for (Scheduler& rank : engines_[engine].ranks()) {
    for (const RequestId id : rank.reserved) {
      const Seat& seat = route(kPrefillSide, id);
      scheduler_of(seat).enqueue(id, now_);
      wake(seat.engine);
    }
    for (const RequestId id : rank.finished) {
      --seat_of(prefills ? kPrefillSide : kDecodeSide, id).outstanding;
      if (prefills) start_transfer(id);
    }
    if (!prefills) ended_ += rank.finished.size();
    rank.reserved.clear();
    rank.finished.clear();
  }
  send_due();
}

// Each of the receiving devices needs its own part, or with latent attention the whole. As many links carry
// that as the smaller side has. Earlier chunks went while later ones were computed.
void Cluster::start_transfer(RequestId id) {
  const Seat& from = seat_of(kPrefillSide, id);
  const Seat& to = seat_of(kDecodeSide, id);
  const auto devices = [](const Pool& pool) {
    return as_double(pool.run.layout.devices() / pool.run.layout.dp);
  };
  const Pool& decodes = pools_[kDecodeSide];
  const Pool& prefills = pools_[kPrefillSide];
  const ServedRequest& request = ledger_.requests[id];
  const Bytes each =
      decodes.cache.size.of(as_double(request.seq)) * std::max(1.0, devices(decodes) / devices(prefills));
  const double last_chunk = std::min(1.0, as_double(prefills.rules.batch_tokens) / as_double(request.seq));
  Seconds& sender = engines_[from.engine].replica().links_free[from.rank];
  Seconds& receiver = engines_[to.engine].replica().links_free[to.rank];
  sender = max(sender, request.started) + transfer_.of(each);
  receiver = max(receiver, request.started) + transfer_.of(each);
  sender = receiver = max(max(sender, receiver), now_ + transfer_.of(each * last_chunk));
  post(sender, Kind::transferred, id);
}

void Cluster::end_transfer(RequestId id) {
  const Seat& from = seat_of(kPrefillSide, id);
  const Seat& to = seat_of(kDecodeSide, id);
  scheduler_of(from).let_go(id);
  scheduler_of(to).receive(id, now_);
  pass_on(to.engine);
  for (const std::uint32_t engine : {from.engine, to.engine}) {
    wake(engine);
    wake_replica(engine);
  }
}

void Cluster::step(std::uint32_t engine) {
  const bool worked = engines_[engine].busy();
  if (worked) engines_[engine].finish();
  const std::optional<Seconds> end = engines_[engine].start(now_);
  awaited_[engine] = end ? post(*end, Kind::step_end, engine) : 0;
  pass_on(engine);
  if (worked) wake_replica(engine);
}

// When there are too many, every other one goes.
void Cluster::sample() {
  constexpr std::size_t kMostSamples = 1024;
  if (!samples_.empty() && now_ < samples_.back().time + sample_gap_) return;
  ServerSample taken{now_};
  for (const Engine& engine : engines_) {
    for (const Scheduler& rank : engine.ranks()) {
      taken.queued += rank.queued();
      taken.running += rank.running();
    }
  }
  for (const Seat& seat : sides_[kDecodeSide].seats)
    taken.cache_share +=
        scheduler_of(seat).cache().used_share() / as_double(sides_[kDecodeSide].seats.size());
  samples_.push_back(taken);
  if (samples_.size() < kMostSamples) return;
  sample_gap_ = 2 * now_ / as_double(kMostSamples);
  Seconds next;
  std::erase_if(samples_, [&](const ServerSample& one) {
    const bool crowded = one.time < next;
    if (!crowded) next = one.time + sample_gap_;
    return crowded;
  });
}

Served Cluster::run(Progress progress) {
  constexpr std::size_t kEventsAReport = 256;
  const std::size_t count = ledger_.requests.size();
  send_due();
  for (std::size_t handled = 0; !events_.empty(); ++handled) {
    const auto [time, kind, order, subject] = events_.top();
    events_.pop();
    if (kind == Kind::step_end && awaited_[subject] != order) continue;
    now_ = time;
    if (kind == Kind::due) {
      due_posted_ = false;
      send_due();
    } else if (kind == Kind::tokenised) {
      const Seat& seat = seat_of(kDecodeSide, subject);
      scheduler_of(seat).enqueue(subject, now_);
      wake(seat.engine);
    } else if (kind == Kind::transferred) {
      end_transfer(subject);
    } else {
      step(subject);
      sample();
    }
    if (handled % kEventsAReport > 0) continue;
    sim::CancellationScope::check();
    progress.report(ended_, count);
  }
  const auto leaks = [](const Replica& replica) {
    return std::ranges::any_of(replica.caches,
                               [](const PagedCache& cache) { return cache.used_share() != 0; });
  };
  if (ended_ != count || std::ranges::any_of(replicas_, leaks))
    throw std::logic_error(
        fmt::format("a server ended with {} of {} requests, or with pages in use", ended_, count));
  progress.report(count, count);

  Served served{std::move(ledger_.requests), std::move(samples_)};
  served.itl = ledger_.gaps.distribution();
  served.prefilled_tokens = ledger_.prefilled_tokens;
  served.steps = ledger_.steps;
  served.mean_batch = ledger_.decodes / std::max(1.0, ledger_.decode_steps);
  served.peak_cache_share = peak_cache() / pools_.front().cache.capacity;
  return served;
}

Seconds Cluster::host_time(std::size_t pool) const {
  const std::size_t end = pool + 1 < sides_.size() ? sides_[pool + 1].first_engine : engines_.size();
  Seconds sum;
  for (std::size_t engine = sides_[pool].first_engine; engine < end; ++engine)
    sum += engines_[engine].host_time();
  return sum;
}

Bytes Cluster::peak_cache() const {
  Bytes most;
  for (const Seat& seat : sides_[kDecodeSide].seats)
    most = max(most, engines_[seat.engine].ranks()[seat.rank].cache().peak());
  return most;
}

}  // namespace tilesim::serving
