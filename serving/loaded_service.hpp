// A run's requests, with all that its deployment needs from files.
#pragma once

#include <mutex>

#include "serving/deployment.hpp"
#include "workloads/run/service.hpp"

namespace tilesim::serving {

// In a closed loop, as in InferenceX's runs.
inline constexpr Count kRequestsAClient = 10;

class LoadedService : public Service {
 public:
  Outcome serve(const Run& run, const Setup& setup, Progress progress) const override;
  std::unique_ptr<Deployment> deploy(Run run, const Setup& setup) const;

  Traffic traffic;
  DeploymentParts parts;
  AskedFormats formats;

 private:
  mutable std::mutex mutex_;
  mutable bool asked_before_ = false;
  mutable std::unique_ptr<Deployment> kept_;
  mutable std::string digest_;  // of what its steps were simulated with
};

}  // namespace tilesim::serving
