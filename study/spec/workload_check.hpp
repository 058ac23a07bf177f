// Checks one workload's keys and values against every device, model and operator that a study gives it.
#pragma once

#include "study/spec/study_spec.hpp"
#include "study/spec/values.hpp"
#include "workloads/run/sources.hpp"

namespace tilesim {

class WorkloadCheck {
 public:
  // Loads all that the spec and the varied keys name, and checks the spec's own values.
  WorkloadCheck(const RunSpec& spec, const std::vector<StudySpec::Varied>& varied, const Sources& sources);
  WorkloadCheck(const WorkloadCheck&) = delete;
  WorkloadCheck& operator=(const WorkloadCheck&) = delete;

  // These throw InputError only if none of the devices, models or operators takes the key or its value.
  Domain domain_of(const std::string& key);
  void check(const std::string& key, const std::string& value);
  void check_area_cost(const std::string& key) const;

  // Of all that was loaded, so it changes when a file does.
  std::uint64_t digest() const { return digest_; }
  bool serves() const { return jobs_.front().op == kServeOp; }

 private:
  // Calls `use` with the key's field in each that has it, until one call does not throw.
  void with_field(const std::string& key, const std::function<void(const Field&)>& use);
  InputError unknown_key(const std::string& key);

  std::vector<Setup> setups_;  // one for each device
  std::vector<Model> models_;
  std::vector<Run> jobs_;
  std::uint64_t digest_ = 0;
};

}  // namespace tilesim
