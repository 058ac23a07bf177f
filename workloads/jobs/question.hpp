// What a user asks of one simulation, in their own words.
#pragma once

#include "workloads/jobs/job.hpp"
#include "workloads/jobs/setup.hpp"

namespace tilesim {

class Sources;

struct Question {
  std::string hardware;
  std::string profile;
  std::string stack;
  std::string stack_version;
  std::string system;
  std::vector<std::string> set;  // KEY=VALUE

  std::string model;
  bool layer = false;
  std::string requests;
  std::string op;                // of a single operator, in place of the model
  Settings job;                  // keys of the job
  std::vector<std::string> map;  // OP.KEY=VALUE
  std::string workload;          // a file, in place of the model

  // Takes any option by its name, `map.OP.KEY`, or a key of --set. A later value replaces an earlier one,
  // except that --set's changes follow each other.
  void change(std::string_view key, std::string_view value);
};

SetupChoice setup_choice(const Question& question);

// With --set's changes.
Model model_of(const Question& question);

Job job_of(const Question& question, std::vector<std::string>& warnings);
Job job_of(const Question& question, const Sources& sources, std::vector<std::string>& warnings);

}  // namespace tilesim
