// A job made ready to simulate: its defaults filled in and its graphs built.
#pragma once

#include "workloads/jobs/job.hpp"

namespace tilesim {

struct Outcome {
  Result result;
  Seconds first_token;  // of phase generate
};

class Workload {
 public:
  Workload(Job job, const Hardware& hardware, const Stack& stack);

  // The device and stack may differ from the constructor's in their fitted parameters. With `hold_mappings`,
  // GEMMs keep the mappings of the last run.
  Outcome run(const Device& device, const Stack& stack, bool hold_mappings = false);

  Capacity capacity(const Hardware& hardware, const Stack& stack) const;

  const Job& job() const { return job_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  // One simulation, which stands for `weight` steps.
  struct Pass {
    OpGraph graph;
    double weight = 1;
    Choices choices = {};
  };

  void add_model_passes(const Hardware& hardware, const Stack& stack);

  Job job_;
  Precision precision_;
  std::vector<Pass> passes_;
  std::vector<std::string> warnings_;
};

}  // namespace tilesim
