#include "serving/pool.hpp"

#include "workloads/models/transformer.hpp"

namespace tilesim::serving {
namespace {

bool in_lockstep(const Layout& layout) { return layout.expert_pool() > 1; }

Run step_of(const Run& served) {
  Run run = served;
  run.op = "step";
  run.service = nullptr;
  run.conditions.inspect = false;
  if (!in_lockstep(run.layout)) run.layout.dp = 1;
  run.layout.micro_batches = 1;
  run.step.phase = Phase::decode;
  run.step.batch = run.layout.dp;
  run.step.seq = 1;
  run.step.out_len = Step{}.out_len;
  return run;
}

Run settled_step(const Run& served, const Setup& setup, std::vector<std::string>& notes,
                 std::string& refusal) {
  const Workload workload(step_of(served), setup);
  notes = workload.warnings();
  refusal = workload.refusal();
  Run run = workload.run();
  run.step.phase = Phase::prefill;
  return run;
}

Count default_for(const std::vector<Count>& by_class, const Setup& setup, Count otherwise) {
  if (by_class.empty()) return otherwise;
  const double gibibytes = setup.device.hardware.main_memory().capacity.value / 0x1p30;
  const auto index = std::ranges::count_if(setup.stack.engine.memory_classes,
                                           [&](Count from) { return as_double(from) <= gibibytes; });
  return by_class[std::min(static_cast<std::size_t>(index), by_class.size() - 1)];
}

SchedulerRules rules_of(const Run& run, const Setup& setup, Duties duties) {
  constexpr Count kUsualBudget = 8192;
  const ServingLoad& load = run.load;
  const EnginePolicy& engine = setup.stack.engine;
  const Serving& memory = setup.stack.serving;
  SchedulerRules rules{{load.max_batch, load.max_batch_tokens},
                       duties,
                       engine.mixes,
                       memory.chunked_prefill,
                       engine.admission,
                       engine.spare_tokens,
                       load.draft_tokens,
                       std::max(1.0, load.accept_length),
                       !load.step_cache};
  if (rules.batch_tokens == 0)
    rules.batch_tokens = default_for(
        engine.batch_tokens, setup,
        memory.prefill_tokens > 0 ? std::min(memory.prefill_tokens, limits::kServedLength) : kUsualBudget);
  if (rules.max_batch == 0) rules.max_batch = default_for(engine.max_batch, setup, 1);
  const Count carried = 1 + load.draft_tokens;
  if (rules.batch_tokens < carried)
    throw InputError("max_batch_tokens: {} cannot hold the {} tokens of one decode", rules.batch_tokens,
                     carried);
  if (rules.mixes) rules.max_batch = std::min(rules.max_batch, rules.batch_tokens / carried);
  // Each batch that is under way in a pipeline has a share of the requests.
  rules.max_batch = ceil_div(rules.max_batch, run.layout.pp);
  if (duties == Duties::prefill)
    std::tie(rules.draft_tokens, rules.admission) = std::pair(0, Admission::prompt);
  return rules;
}

}  // namespace

Pool::Pool(const Run& asked, Setup on, Duties duties, const std::optional<Drafting>& drafting)
    : setup(std::move(on)),
      engines_a_replica(in_lockstep(asked.layout) ? 1 : asked.layout.dp),
      run(settled_step(asked, setup, notes, refusal)),
      rules(rules_of(run, setup, duties)),
      steps(StepSimulator(run, setup, drafting), rules.max_batch,
            rules.batch_tokens + rules.max_batch * (1 + run.load.draft_tokens)) {
  cache = plan_cache(run, steps.simulator().drafter(), setup, rules);
  // A recurrent state belongs to the end of a sequence, so no prefix of it can be taken up again.
  rules.keeps_pages = run.load.prefix_cache.value_or(setup.stack.engine.prefix_cache) &&
                      duties != Duties::decode && !cache.size.state;
}

PoolSettings Pool::settings() const {
  const Count tokens = cache.size.token() ? static_cast<Count>(cache.capacity / cache.size.token()) : 0;
  return {setup.device.hardware.name, devices(), rules.max_batch * run.layout.pp, rules.batch_tokens, tokens};
}

void Pool::check(const Traffic& traffic, std::vector<std::string>& warnings) const {
  const auto total = [&](const Request& one) {
    return one.seq + (rules.duties == Duties::prefill ? 1 : one.out_len);
  };
  const auto place = [&](auto request) {
    return traffic.place_of(static_cast<std::size_t>(request - traffic.requests.begin()));
  };
  const auto too_large = [&](const Request& one) {
    return cache.size.of(as_double(total(one) + rules.draft_tokens)) > cache.capacity;
  };
  if (const auto found = std::ranges::find_if(traffic.requests, too_large); found != traffic.requests.end()) {
    throw InputError(
        "{}: its {} tokens can never fit the KV cache: they need {} on each device, and the cache has {}, "
        "or {} tokens ({} of {} requests are too long)",
        place(found), total(*found), rounded_text(cache.size.of(as_double(total(*found)))),
        rounded_text(cache.capacity), settings().kv_tokens,
        std::ranges::count_if(traffic.requests, too_large), traffic.requests.size());
  }
  const auto longest = std::ranges::max_element(traffic.requests, {}, &Request::seq);
  if (!rules.chunks && rules.duties != Duties::decode && longest->seq > rules.batch_tokens) {
    throw InputError(
        "{0}: its prompt of {1} tokens can never fit a step of {2}, since {3} does not cut prompts; "
        "give --max-batch-tokens {1}, or --set stack.memory.chunked_prefill=true",
        place(longest), longest->seq, rules.batch_tokens, setup.stack.name);
  }
  Step step = run.step;
  step.phase = Phase::decode;
  step.seq = total(std::ranges::max(traffic.requests, {}, total)) - 1;
  std::vector<std::string> own = step_warnings(run.model.value(), step);
  own.insert(own.end(), notes.begin(), notes.end());
  if (cache.size.state && !traffic.prefixes.empty())
    own.emplace_back("no prefix is cached, since a recurrent state cannot be taken up part of the way");
  for (const std::string& warning : own) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
}

}  // namespace tilesim::serving
