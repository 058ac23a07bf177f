// Equal replicas: their devices, their engines' settings and the times of their steps.
#pragma once

#include "serving/scheduler.hpp"
#include "serving/step_table.hpp"

namespace tilesim::serving {

// Data-parallel ranks that share no experts never wait for each other, so each counts as an engine of its
// own.
struct Pool {
  // Throws InputError for settings that no engine would start with.
  Pool(const Run& asked, Setup on, Duties duties, const std::optional<Drafting>& drafting);

  Count devices() const { return engines * run.layout.devices(); }
  PoolSettings settings() const;

  // Throws InputError for the first request that could never run.
  void check(const Traffic& traffic, std::vector<std::string>& warnings) const;

  Setup setup;
  Count engines_a_replica;
  Count engines = 0;
  std::vector<std::string> notes;
  std::string refusal;
  Run run;  // of a step of one engine
  SchedulerRules rules;
  CachePlan cache;
  StepTable steps;
};

}  // namespace tilesim::serving
