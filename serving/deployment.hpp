// A model's pools on their devices, ready for any number of loads. It keeps the steps that it has simulated.
#pragma once

#include "serving/cluster.hpp"

namespace tilesim::serving {

// What a served run names besides its model and its device.
struct DeploymentParts {
  std::optional<Drafting> drafting;
  std::optional<Setup> prefill_setup;  // where the prompts' pool has another device
};

// For one thread.
class Deployment {
 public:
  Deployment(const Run& run, const Setup& setup, const DeploymentParts& parts);

  // The load may differ from the run's in its traffic, its limits and its numbers of replicas.
  Outcome serve(const Traffic& traffic, const ServingLoad& load, Progress progress = {});

  // Takes another stack's host costs, which no simulated step depends on.
  void adopt_host(const Stack& stack);
  void forget_kernels();

 private:
  TransferTime transfer_time(Count devices);
  Result account(std::size_t pool, const Cluster& cluster, Served& served, const ServingLoad& load);

  std::deque<Pool> pools_;
};

}  // namespace tilesim::serving
