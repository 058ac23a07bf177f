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

  bool generates() const { return job.model && job.step.phase == Phase::generate; }
  // Of phase generate. There is no time per token where the prefill makes the only one.
  std::optional<Seconds> time_per_token() const {
    if (job.step.out_len == 1) return std::nullopt;
    return (outcome.result.total.time - outcome.first_token) / product(job.step.out_len - 1);
  }
  // Those that it generates, or else those that it takes in.
  double tokens() const {
    if (generates()) return product(job.step.batch, job.step.out_len);
    double total = 0;
    for (const Sequences& sequences : sequences_of(job.step))
      total += product(sequences.count, sequences.q_len);
    return total;
  }
};

// With `inspect`, the outcome also keeps what a picture or an explanation needs. No figure changes.
Answer ask(const Question& question, bool inspect = false);

}  // namespace tilesim
