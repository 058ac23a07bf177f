#include "study/searches/deployment_search.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <bit>
#include <mutex>

#include "serving/closed_loops.hpp"
#include "sim/cancellation.hpp"
#include "validate/harness/benchmark.hpp"
#include "workloads/models/layout_rules.hpp"
#include "workloads/run/answer.hpp"

namespace tilesim {
namespace {

using serving::ClosedLoops;

struct Candidate {
  Layout layout;
  Count replicas = 1;
  Layout prefill = {};
  Count prefill_replicas = 0;

  Count concurrency = 0;
  std::shared_ptr<const Served> served = {};  // none if it could not run
  double prefill_share = 0;                   // of its devices' time
  bool feasible = false;
  std::string note = {};

  double throughput() const { return served->output_tokens / served->time.value; }
  auto merit() const {
    return std::tuple(feasible, bool(served),
                      !served    ? 0
                      : feasible ? throughput()
                                 : -served->latency.mean.value);
  }
};

class DeploymentSearch {
 public:
  DeploymentSearch(Answer prepared, Count devices) : prepared_(std::move(prepared)), devices_(devices) {}

  // Replicas do not affect each other, so the search runs on one, and only its end on all.
  Candidate of_replicas(Candidate candidate) const {
    return noting_errors(candidate, [&] {
      ClosedLoops loops(run_of(candidate), prepared_.setup);
      const Count replicas = std::exchange(candidate.replicas, 1);
      Candidate best = busiest(loops, candidate, candidate.layout.dp);
      best.replicas = replicas;
      for (Count each = best.concurrency; replicas > 1; each -= ceil_div(each, kPrecision)) {
        best = measure(loops, best, each * replicas);
        if (best.feasible || each == 1) break;
      }
      return best;
    });
  }

  // From the split that the mixed replicas' time suggests, for as long as moving a replica across gains.
  Candidate of_pools(const Candidate& decodes, const Layout& prefill) const {
    Candidate candidate{decodes.layout, 1, prefill, 1};
    return noting_errors(candidate, [&] {
      ClosedLoops loops(run_of(candidate), prepared_.setup);
      const Count size = decodes.layout.devices();
      const Count most = (devices_ - prefill.devices()) / size;
      Count start = decodes.concurrency;
      const auto split = [&](Count replicas) {
        return busiest(loops,
                       {decodes.layout, replicas, prefill, (devices_ - replicas * size) / prefill.devices()},
                       start);
      };
      const Count first = std::clamp<Count>(
          std::llround(as_double(devices_) * (1 - decodes.prefill_share) / as_double(size)), 1, most);
      Candidate best = split(first);
      for (const Count move : {-1, 1}) {
        for (Count next = first + move; next >= 1 && next <= most && best.replicas == next - move;
             next += move) {
          start = best.concurrency;
          if (Candidate other = split(next); other.merit() > best.merit()) best = std::move(other);
        }
      }
      return best;
    });
  }

 private:
  static constexpr Count kPrecision = 12;

  template <class Search>
  static Candidate noting_errors(Candidate candidate, const Search& search) {
    try {
      return search();
    } catch (const InputError& error) {
      candidate.note = error.what();
      return candidate;
    }
  }

  Run run_of(const Candidate& candidate) const {
    Run run = prepared_.run;
    run.layout = candidate.layout;
    run.load.prefill_replicas = candidate.prefill_replicas;
    std::tie(run.load.prefill_tp, run.load.prefill_dp, run.load.prefill_ep) =
        std::tie(candidate.prefill.tp, candidate.prefill.dp, candidate.prefill.ep);
    return run;
  }

  Candidate measure(ClosedLoops& loops, Candidate candidate, Count concurrency) const {
    const Outcome outcome = loops(concurrency, candidate.replicas, candidate.prefill_replicas);
    Served served = *outcome.served;
    served.requests = {};
    const ServingLoad& load = prepared_.run.load;
    std::vector<std::string> notes;
    if (!served.refusal.empty()) notes.push_back(served.refusal);
    if (load.max_ttft && served.ttft.mean > load.max_ttft)
      notes.push_back("its TTFT is over " + rounded_text(load.max_ttft));
    if (load.max_tpot && served.tpot.mean > load.max_tpot)
      notes.push_back("its TPOT is over " + rounded_text(load.max_tpot));
    candidate.concurrency = concurrency;
    candidate.feasible = notes.empty();
    candidate.note = join(notes, "; ");
    candidate.served = std::make_shared<const Served>(std::move(served));
    candidate.prefill_share = 0;
    for (const OpResult& op : outcome.result.ops)
      candidate.prefill_share +=
          op.name.starts_with("prefill") ? op.metrics.time / outcome.result.total.time : 0;
    return candidate;
  }

  // More clients wait longer and get more done, until the cache or the batch is full and they only queue.
  Candidate busiest(ClosedLoops& loops, const Candidate& candidate, Count start) const {
    constexpr Count kMostClients = 1 << 17;
    constexpr double kLeastGain = 1.01;
    Candidate best = measure(loops, candidate, start);
    while (!best.feasible && best.concurrency > 1) best = measure(loops, candidate, best.concurrency / 2);
    if (!best.feasible) return best;
    Count high = best.concurrency < start ? 2 * best.concurrency : kMostClients;
    while (high - best.concurrency > std::max<Count>(1, best.concurrency / kPrecision)) {
      const Count clients = std::min(2 * best.concurrency, (best.concurrency + high) / 2);
      Candidate more = measure(loops, candidate, clients);
      if (!more.feasible) {
        high = clients;
      } else if (more.throughput() > best.throughput() * kLeastGain) {
        best = std::move(more);
      } else {
        break;
      }
    }
    return best;
  }

  Answer prepared_;
  Count devices_;
};

// Ranks that share no experts are replicas, and engines spread experts over all of a stage or not at all.
std::vector<Candidate> replicated_layouts(const Run& run, Count devices) {
  const auto holds = [&](const char* key) {
    return std::ranges::count(run.spec.options, key, &Setting::first) > 0;
  };
  const Layout& held = run.layout;
  std::vector<Candidate> candidates;
  for (Count size = held.cp; size <= devices; size += held.cp) {
    if (devices % size != 0 && !std::has_single_bit(static_cast<std::uint64_t>(size))) continue;
    for (const Layout& layout : layouts_of(run.model.value(), size, held).layouts) {
      constexpr Count kMostStages = 4;
      const bool usual = layout.ep == layout.stage_devices() || (layout.ep == 1 && layout.dp == 1);
      const bool allowed = (holds("tp") ? layout.tp == held.tp : true) &&
                           (holds("dp") ? layout.dp == held.dp : true) &&
                           (holds("pp") ? layout.pp == held.pp : layout.pp <= kMostStages) &&
                           (holds("ep") ? layout.ep == held.ep : usual);
      if (allowed) candidates.push_back({layout, devices / size});
    }
  }
  if (candidates.empty())
    throw InputError("no layout of {} on at most {} devices has those degrees", run.model->name, devices);
  return candidates;
}

Row row_of(const Candidate& one) {
  const bool pools = one.prefill_replicas > 0;
  const auto degree = [&](Count value) { return pools ? Cell(value) : Cell(); };
  const Count devices = one.replicas * one.layout.devices() + one.prefill_replicas * one.prefill.devices();
  Row row{one.replicas,           one.layout.tp,
          one.layout.pp,          one.layout.dp,
          one.layout.ep,          one.prefill_replicas,
          degree(one.prefill.tp), degree(one.prefill.dp),
          degree(one.prefill.ep), devices};
  if (const Served* served = one.served.get()) {
    row.insert(row.end(), {one.concurrency, one.throughput(), one.throughput() / as_double(devices),
                           in_microseconds(served->ttft.mean),
                           served->tpot.mean ? Cell(in_microseconds(served->tpot.mean)) : Cell(),
                           served->energy.value / served->output_tokens, served->usd_per_million_tokens()});
  }
  return row;
}

LayoutRanking ranking_of(const std::vector<Candidate>& candidates) {
  LayoutRanking ranking;
  for (const char* name : {"replicas", "tp", "pp", "dp", "ep", "prefill_replicas", "prefill_tp", "prefill_dp",
                           "prefill_ep", "devices", "concurrency"})
    ranking.columns.push_back({name, CellType::integer});
  for (const char* name : {"tokens_per_s", "tokens_per_s_per_device", "ttft_us", "tpot_us",
                           "energy_per_token_j", "usd_per_million_tokens"})
    ranking.columns.push_back({name});
  for (const Candidate& one : candidates) {
    Row& row = ranking.rows.emplace_back(row_of(one));
    row.resize(ranking.columns.size());
    row.insert(row.end(), {one.feasible, parse_cell(one.note, CellType::text)});
  }
  ranking.columns.insert(ranking.columns.end(), {{"feasible", CellType::flag}, {"note", CellType::text}});
  if (candidates.front().served) ranking.warnings = candidates.front().served->warnings;
  return ranking;
}

// The few best layouts decode, and the few smallest that hold the model take the prompts.
std::vector<std::pair<Candidate, Layout>> pairs_of_pools(const std::vector<Candidate>& ranked,
                                                         Count devices) {
  constexpr std::size_t kDecodeLayouts = 3;
  constexpr std::size_t kPrefillLayouts = 2;
  std::vector<Candidate> decodes;
  std::ranges::copy_if(ranked, std::back_inserter(decodes), [&](const Candidate& one) {
    return one.served && one.served->refusal.empty() && one.layout.pp == 1 && one.layout.devices() < devices;
  });
  std::vector<Candidate> prefills = decodes;
  std::ranges::stable_sort(
      prefills, {}, [](const Candidate& one) { return std::pair(!one.feasible, one.layout.devices()); });
  std::vector<std::pair<Candidate, Layout>> pairs;
  for (const Candidate& decode : std::span(decodes).first(std::min(kDecodeLayouts, decodes.size()))) {
    for (const Candidate& prefill : std::span(prefills).first(std::min(kPrefillLayouts, prefills.size()))) {
      if (decode.layout.devices() + prefill.layout.devices() <= devices)
        pairs.emplace_back(decode, prefill.layout);
    }
  }
  return pairs;
}

}  // namespace

LayoutRanking rank_deployments(RunSpec spec, Count devices, Count jobs, Progress progress) {
  if (devices < 1 || devices > limits::kDevices)
    throw InputError("devices: must be from 1 to {}", limits::kDevices);
  for (const auto& [key, text] : spec.options) {
    if (is_planned(key)) throw InputError("{}: is searched, so leave it out", key);
  }
  spec.op = kServeOp;
  // Clients that keep in step send all their prompts at once, which no real traffic does.
  if (std::ranges::count(spec.options, "stagger", &Setting::first) == 0)
    spec.options.emplace_back("stagger", "on");
  const Answer prepared = prepare(spec, open_sources());
  require_devices(prepared.setup.device.system, devices);
  const DeploymentSearch search(prepared, devices);

  std::vector<Candidate> candidates = replicated_layouts(prepared.run, devices);
  const auto in_parallel = [&](std::size_t count, Progress part, const auto& each) {
    std::mutex mutex;
    std::size_t done = 0;
    tbb::task_arena(jobs > 0 ? static_cast<int>(jobs) : tbb::task_arena::automatic)
        .execute([&, token = sim::CancellationScope::current()] {
          tbb::parallel_for(std::size_t{0}, count, [&](std::size_t index) {
            const sim::CancellationScope scope(token);
            each(index);
            const std::lock_guard lock(mutex);
            part.report(++done, count);
          });
        });
    std::ranges::stable_sort(candidates, std::greater{}, &Candidate::merit);
  };
  in_parallel(candidates.size(), progress.part(0, 2),
              [&](std::size_t index) { candidates[index] = search.of_replicas(candidates[index]); });
  const auto pairs = pairs_of_pools(candidates, devices);
  const std::size_t first = candidates.size();
  candidates.resize(first + pairs.size());
  in_parallel(pairs.size(), progress.part(1, 2), [&](std::size_t index) {
    candidates[first + index] = search.of_pools(pairs[index].first, pairs[index].second);
  });
  progress.report(1, 1);

  LayoutRanking ranking = ranking_of(candidates);
  ranking.warnings.insert(ranking.warnings.end(), prepared.warnings.begin(), prepared.warnings.end());
  if (!candidates.front().feasible)
    ranking.warnings.push_back(fmt::format("no deployment within --devices {} fits and meets the limits: {}",
                                           devices, candidates.front().note));
  return ranking;
}

bool is_planned(std::string_view key) {
  return key.starts_with("prefill_") ||
         std::ranges::count(
             names("concurrency", "rate", "burstiness", "speed_up", "request_count", "replicas", "metric"),
             key) > 0;
}

}  // namespace tilesim
