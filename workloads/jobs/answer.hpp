// All that one simulation has to say.
#pragma once

#include "workloads/jobs/question.hpp"
#include "workloads/jobs/workload.hpp"

namespace tilesim {

struct Answer {
  SetupChoice choice;
  std::string model_source;
  Setup setup;
  Job job;
  Outcome outcome;
  Capacity capacity;
  Basis basis;
  std::vector<std::string> warnings;
  std::string refusal;  // the one among them, if any, that says why no engine would load it

  // Whether an engine would start and run it.
  bool feasible() const { return capacity.fits && refusal.empty(); }

  // Of a model. Each takes a few more graphs to find.
  Count max_batch() const {
    return headroom_of(job, setup.device.hardware, setup.stack).max_batch(capacity.use);
  }
  Count max_context() const {
    return headroom_of(job, setup.device.hardware, setup.stack).max_context(capacity.use);
  }

  bool generates() const { return job.model && job.step.phase == Phase::generate; }
  // Of phase generate. There is no time per token where the prefill makes the only one.
  std::optional<Seconds> time_per_token() const {
    if (job.step.out_len == 1) return std::nullopt;
    return (outcome.result.total.time - outcome.first_token) / product(job.step.out_len - 1);
  }
  // Those that it generates, or else those that it takes in.
  double tokens() const {
    if (generates()) return product(count_of(sequences_of(job.step)), job.step.out_len);
    double total = 0;
    for (const Sequences& sequences : sequences_of(job.step))
      total += product(sequences.count, sequences.q_len);
    return total;
  }
};

// With `inspect`, the outcome also keeps what a picture or an explanation needs. No figure changes.
Answer ask(const Question& question, bool inspect = false);
Answer ask(const Question& question, const Sources& sources, bool inspect = false, Progress progress = {});

// The two halves of `ask`: loading the setup and the job, and running a workload that was made from them.
Answer prepare(const Question& question, const Sources& sources);
void complete(Answer& answer, Workload& workload, bool hold_mappings = false, Progress progress = {});

// "does not fit: it needs 141 GB, and h100-sxm has 85.5 GB"
std::string misfit_of(const Answer& answer);

}  // namespace tilesim
