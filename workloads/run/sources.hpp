// The presets and files that questions name, each read once however many questions there are.
#pragma once

#include <filesystem>

#include "support/memo.hpp"
#include "workloads/run/requests.hpp"
#include "workloads/run/run.hpp"
#include "workloads/run/setup.hpp"

namespace tilesim {

// What the layers above this one lend to a run.
struct Callers {
  const Harness* benchmarks = nullptr;  // without it, no single operator can be timed
  std::shared_ptr<const Service> (*open_service)(Run&, const Sources&,
                                                 std::vector<std::string>& warnings) = nullptr;
};

// Any number of threads may use one at once. It keeps only what --set has not touched, and hands out copies.
class Sources {
 public:
  // Relative paths start from `folder`.
  explicit Sources(std::filesystem::path folder = {}, Callers callers = {})
      : folder_(std::move(folder)), callers_(callers) {}

  const Callers& callers() const { return callers_; }

  Hardware hardware(const RunSpec& choice) const;
  Setup setup(const RunSpec& choice) const;
  Model model(const std::string& name) const;
  std::shared_ptr<const WorkloadFile> workload(const std::string& path) const;
  std::vector<Sequences> requests(const std::string& path, std::vector<std::string>& warnings) const;

  // The path of a file; any other name as it is.
  std::string locate(const std::string& name) const;

 private:
  Hardware hardware(const RunSpec& choice, const Settings& changes) const;
  std::string locate(const std::string& name, const Catalog& presets) const;

  std::filesystem::path folder_;
  Callers callers_;
  mutable Memo<Hardware> hardware_;
  mutable Memo<Profile> profiles_;
  mutable Memo<System> systems_;
  mutable Memo<Stack> stacks_;
  mutable Memo<Model> models_;
  mutable Memo<Requests> requests_;
  mutable Memo<WorkloadFile> workloads_;
};

}  // namespace tilesim
