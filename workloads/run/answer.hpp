// All that one simulation has to say.
#pragma once

#include "workloads/run/basis.hpp"
#include "workloads/run/run_spec.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {

struct Answer {
  Run run;
  Setup setup;
  Outcome outcome;
  Capacity capacity;
  Basis basis;
  std::vector<std::string> warnings;
  std::string refusal;  // the one among them, if any, that says why no engine would load it

  // Whether an engine would start and run it.
  bool feasible() const { return capacity.fits && refusal.empty(); }

  // The format whose peak rate it is judged against.
  DType peak_dtype() const {
    const Hardware& hardware = setup.device.hardware;
    const DType dtype = run.step.dtype.value_or(hardware.default_dtype());
    return hardware.product_rate(dtype) ? dtype : hardware.default_dtype();
  }
  bool trains() const { return run.step.phase == Phase::train; }
  // Accumulation takes any batch, so a training step has neither of the next two.
  bool has_headroom() const { return run.model && !trains(); }

  // Of a course of `train_tokens`.
  double training_steps() const { return run.training.tokens / tokens(); }
  double training_days() const { return training_steps() * outcome.period.value / 86400; }
  Joules training_energy() const { return outcome.energy * training_steps(); }

  // Each takes a few more graphs to find.
  Count max_batch() const {
    if (outcome.served) return outcome.served->pools.front().max_batch;
    return headroom_of(run, setup.device.hardware, setup.stack).max_batch(capacity.use);
  }
  Count max_context() const {
    if (outcome.served) return outcome.served->pools.front().kv_tokens;
    return headroom_of(run, setup.device.hardware, setup.stack).max_context(capacity.use);
  }

  bool generates() const { return run.service || (run.model && run.step.phase == Phase::generate); }
  // Of phase generate. There is no time per token where the prefill makes the only one.
  std::optional<Seconds> time_per_token() const {
    if (outcome.served)
      return outcome.served->tpot.mean ? std::optional(outcome.served->tpot.mean) : std::nullopt;
    if (run.step.out_len == 1) return std::nullopt;
    return (outcome.result.total.time - outcome.first_token) / as_double(run.step.out_len - 1);
  }
  // Those that it generates, or else those that it takes in.
  double tokens() const {
    if (outcome.served) return outcome.served->output_tokens;
    if (generates()) return product(count_of(sequences_of(run.step)), run.step.out_len);
    double total = 0;
    for (const Sequences& sequences : sequences_of(run.step))
      total += product(sequences.count, sequences.q_len);
    return total;
  }
};

// With `inspect`, the outcome also keeps what a picture or an explanation needs. No figure changes.

Answer ask(const RunSpec& spec, const Sources& sources, bool inspect = false, Progress progress = {});

// The two halves of `ask`: loading the setup and the run, and running a workload that was made from them.
Answer prepare(const RunSpec& spec, const Sources& sources);
void complete(Answer& answer, Workload& workload, bool hold_mappings = false, Progress progress = {});

// "does not fit: it needs 141 GB, and h100-sxm has 85.5 GB"
std::string misfit_of(const Answer& answer);

}  // namespace tilesim
