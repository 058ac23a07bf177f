#include "study/searches/layout_search.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cmath>

#include "sim/cancellation.hpp"
#include "study/searches/layout_trial.hpp"
#include "study/searches/training_search.hpp"
#include "support/limits.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim {
namespace {

class LayoutSearch {
 public:
  LayoutSearch(Answer prepared, Seconds max_time, bool batch_is_given)
      : prepared_(std::move(prepared)), max_time_(max_time), batch_is_given_(batch_is_given) {}

  bool decodes() const { return prepared_.run.step.phase == Phase::decode; }

  // Time and memory grow with the batch. So the search starts from the largest that fits, and then narrows
  // the gap between one that works and one that does not.
  LayoutTrial best_of(const Layout& layout) const {
    constexpr Count kMostSequences = 1 << 16;
    constexpr Count kPrecision = 16;
    if (batch_is_given_) return best_feed(layout, count_of(sequences_of(prepared_.run.step)));
    LayoutTrial best = best_feed(layout, layout.dp);
    if (!best.feasible) return best;
    Count low = 1;
    Count high = kMostSequences + 1;
    Count parts = layout.pp;
    const auto try_batch = [&](Count per_replica) {
      const LayoutTrial trial = working_feed(layout, per_replica * layout.dp, parts);
      if (trial.merit() > best.merit()) best = trial;
      (trial.feasible ? low : high) = per_replica;
      if (trial.feasible) parts = trial.layout.micro_batches;
      return trial.feasible;
    };
    const auto just_above = [](Count batch) { return batch + std::max<Count>(1, batch / kPrecision); };
    // More micro-batches have smaller activations, so a little more may fit than does with one.
    if (try_batch(std::clamp<Count>(best.most_sequences / layout.dp, 2, kMostSequences)) &&
        just_above(low) < high)
      try_batch(just_above(low));
    while (just_above(low) < high) try_batch(std::max(low + 1, to_count(std::sqrt(product(low, high)))));
    if (layout.pp == 1 || low == 1) return best;
    const LayoutTrial fed = best_feed(layout, low * layout.dp);
    return fed.merit() > best.merit() ? fed : best;
  }

 private:
  // Micro-batches shorten a pipeline's bubble, and each reads the weights again.
  static std::vector<Count> feeds_of(const Layout& layout, Count batch) {
    constexpr Count kMostPerStage = 8;
    const Count most =
        layout.pp == 1
            ? 1
            : std::min({ceil_div(batch, layout.dp), kMostPerStage * layout.pp, limits::kMicroBatches});
    std::vector<Count> feeds{1};
    while (feeds.back() < most) {
      const Count last = feeds.back();
      feeds.push_back(std::min(most, last < layout.pp ? std::min(2 * last, layout.pp) : 2 * last));
    }
    return feeds;
  }

  LayoutTrial fed_with(Layout layout, Count batch, Count parts) const {
    layout.micro_batches = parts;
    return run(layout, batch, batch_is_given_ || batch == layout.dp);
  }

  LayoutTrial best_feed(const Layout& layout, Count batch) const {
    if (!batch_is_given_) return climb(layout, batch, layout.pp, false);
    std::vector<LayoutTrial> trials;
    for (const Count parts : feeds_of(layout, batch)) trials.push_back(fed_with(layout, batch, parts));
    return *std::ranges::max_element(trials, {}, &LayoutTrial::merit);
  }

  LayoutTrial working_feed(const Layout& layout, Count batch, Count parts) const {
    return climb(layout, batch, parts, true);
  }

  // From about `parts` micro-batches, to more and then to fewer for as long as that is better.
  LayoutTrial climb(const Layout& layout, Count batch, Count parts, bool until_feasible) const {
    const std::vector<Count> feeds = feeds_of(layout, batch);
    const auto start = std::ranges::lower_bound(feeds, std::min(parts, feeds.back())) - feeds.begin();
    LayoutTrial best = fed_with(layout, batch, *(feeds.begin() + start));
    for (const Count step : {1, -1}) {
      for (auto next = start + step; next >= 0 && next < std::ssize(feeds); next += step) {
        if (until_feasible && best.feasible) return best;
        LayoutTrial trial = fed_with(layout, batch, *(feeds.begin() + next));
        if (trial.merit() <= best.merit()) break;
        best = std::move(trial);
      }
    }
    return best;
  }

  LayoutTrial run(const Layout& layout, Count batch, bool timed_in_any_case) const {
    Answer answer = prepared_;
    answer.run.layout = layout;
    if (!batch_is_given_) answer.run.step.batch = batch;
    LayoutTrial trial = try_layout(answer, max_time_, timed_in_any_case);
    if (!trial.cells.empty() && batch == layout.dp && !batch_is_given_)
      trial.most_sequences = answer.max_batch();
    return trial;
  }

  Answer prepared_;
  Seconds max_time_;
  bool batch_is_given_;
};

}  // namespace

Seconds parse_time_limit(std::string_view text) {
  if (text.empty()) return {};
  const Seconds limit{parse_reading(text, {Dimension{.second = 1}}).value};
  if (limit.value <= 0) throw InputError("must be above 0");
  return limit;
}

LayoutRanking rank_layouts(const RunSpec& spec, Count devices, Seconds max_time, Count jobs,
                           const std::function<void(double)>& progress) {
  const auto gives = [&](const char* key) {
    return std::ranges::count(spec.options, key, &Setting::first) > 0;
  };
  if (devices < 1 || devices > limits::kDevices)
    throw InputError("devices: must be from 1 to {}", limits::kDevices);
  if (is_served(spec)) throw InputError("a server's load has no single step; tilesim plan ranks its layouts");
  if (!spec.op.empty()) throw InputError("a single operator has no layout; give a model");
  if (!spec.workload.empty()) throw InputError("a workload file has its layout built in; give a model");
  const Answer prepared = prepare(spec, open_sources());
  const Model& model = *prepared.run.model;
  require_devices(prepared.setup.device.system, devices);
  if (prepared.trains() && !gives("batch"))
    throw InputError("batch: give the sequences of a training step, which a layout must not change");
  if (gives("micro_batches")) throw InputError("micro_batches: is searched, so leave it out");

  // A degree that the spec gives is held.
  LayoutChoices choices = layouts_of(model, devices, prepared.run.layout);
  std::vector<Layout>& layouts = choices.layouts;
  for (const auto& [key, degree] :
       {std::pair{"tp", &Layout::tp}, {"pp", &Layout::pp}, {"dp", &Layout::dp}, {"ep", &Layout::ep}}) {
    if (!gives(key)) continue;
    std::erase_if(layouts, [&, held = degree](const Layout& layout) {
      return layout.*held != prepared.run.layout.*held;
    });
    if (layouts.empty())
      throw InputError("{}: no layout of {} on {} devices has {}", key, model.name, devices,
                       prepared.run.layout.*degree);
  }

  // On one device, what is wrong with the run itself shows before the search.
  Run alone = prepared.run;
  alone.layout = {};
  alone.training.interleave = 1;
  LayoutRanking ranking{.warnings = Workload(alone, prepared.setup).warnings()};
  ranking.warnings.insert(ranking.warnings.end(), prepared.warnings.begin(), prepared.warnings.end());

  for (const std::string& words : choices.passed_over) {
    if (!gives(words.substr(0, 2).c_str())) ranking.warnings.push_back(words);
  }

  const LayoutSearch search(prepared, max_time, gives("batch") || !spec.requests.empty());
  std::vector<LayoutTrial> trials(layouts.size());
  std::mutex mutex;
  Count done = 0;
  const auto search_one = [&, token = sim::CancellationScope::current()](std::size_t index) {
    const sim::CancellationScope scope(token);
    trials[index] = prepared.trains() ? best_training(prepared, layouts[index], max_time)
                                      : search.best_of(layouts[index]);
    const std::lock_guard lock(mutex);
    if (progress) progress(as_double(++done) / as_double(layouts.size()));
  };
  tbb::task_arena(jobs > 0 ? static_cast<int>(jobs) : tbb::task_arena::automatic).execute([&] {
    tbb::parallel_for(std::size_t{0}, layouts.size(), search_one);
  });
  std::ranges::stable_sort(trials, std::greater{}, &LayoutTrial::merit);

  for (const char* name : {"tp", "pp", "dp", "ep", "micro_batches", "batch"})
    ranking.columns.push_back({name, CellType::integer});
  if (prepared.trains()) {
    ranking.columns.insert(ranking.columns.end(), {{"zero", CellType::integer},
                                                   {"recompute", CellType::text},
                                                   {"interleave", CellType::integer},
                                                   {"sequence_parallel", CellType::flag}});
  }
  const Columns results = result_columns(kind_of(prepared));
  ranking.columns.insert(ranking.columns.end(), results.begin(), results.end());
  if (search.decodes()) ranking.columns.push_back({"tpot_us"});
  ranking.columns.insert(ranking.columns.end(), {{"feasible", CellType::flag}, {"note", CellType::text}});
  for (LayoutTrial& trial : trials) {
    const Layout& layout = trial.layout;
    Row row{layout.tp, layout.pp, layout.dp, layout.ep, layout.micro_batches, trial.batch};
    if (prepared.trains()) {
      row.insert(row.end(), {trial.training.zero, std::string(name_of(trial.training.recompute)),
                             trial.training.interleave, layout.sequence_parallel});
    }
    const Cell per_token = trial.cells.empty() ? Cell() : Cell(in_microseconds(trial.time));
    trial.cells.resize(results.size());
    row.insert(row.end(), trial.cells.begin(), trial.cells.end());
    if (search.decodes()) row.push_back(per_token);
    row.insert(row.end(), {trial.feasible, parse_cell(join(trial.notes, "; "), CellType::text)});
    ranking.rows.push_back(std::move(row));
  }
  return ranking;
}

}  // namespace tilesim
