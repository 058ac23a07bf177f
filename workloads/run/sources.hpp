// The presets and files that questions name, each read once however many questions there are.
#pragma once

#include <filesystem>

#include "support/memo.hpp"
#include "workloads/run/requests.hpp"
#include "workloads/run/run.hpp"
#include "workloads/run/setup.hpp"

namespace tilesim {

// Any number of threads may use one at once. It keeps only what --set has not touched, and hands out copies.
class Sources {
 public:
  // Relative paths start from `folder`. Without a harness for benchmarks, no single operator can be timed.
  explicit Sources(std::filesystem::path folder = {}, const Harness* benchmarks = nullptr)
      : folder_(std::move(folder)), benchmarks_(benchmarks) {}

  const Harness* benchmarks() const { return benchmarks_; }

  Hardware hardware(const RunSpec& choice) const;
  Setup setup(const RunSpec& choice) const;
  Model model(const std::string& name) const;
  std::shared_ptr<const WorkloadFile> workload(const std::string& path) const;
  std::vector<Sequences> requests(const std::string& path, std::vector<std::string>& warnings) const;

  // The path of a file; any other name as it is.
  std::string locate(const std::string& name) const;

 private:
  std::string locate(const std::string& name, const Catalog& presets) const;

  std::filesystem::path folder_;
  const Harness* benchmarks_;
  mutable Memo<Hardware> hardware_;
  mutable Memo<Profile> profiles_;
  mutable Memo<System> systems_;
  mutable Memo<Stack> stacks_;
  mutable Memo<Model> models_;
  mutable Memo<Requests> requests_;
  mutable Memo<WorkloadFile> workloads_;
};

}  // namespace tilesim
