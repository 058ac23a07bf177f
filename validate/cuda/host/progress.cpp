#include "host/progress.hpp"

#include "host/errors.hpp"

namespace tilesim::probe {

Tally run_jobs(const std::vector<Job>& jobs, const std::function<std::string(const Job&)>& run,
               std::ostream& log) {
  Tally tally;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Job& job = jobs[i];
    const std::string name = "row " + std::to_string(job.number) + " (" + describe_row(job.cells) + ")";
    const std::string count = std::to_string(i + 1) + "/" + std::to_string(jobs.size()) + " ";
    try {
      if (!job.skip.empty()) throw Skip(job.skip);
      const std::string result = run(job);
      ++tally.done;
      log << count << name << ": " << result << std::endl;
    } catch (const Skip& reason) {
      ++tally.skipped;
      log << count << "skipped " << name << ": " << reason.what() << std::endl;
    } catch (const WrongResult& error) {
      ++tally.wrong;
      log << count << "wrong result in " << name << ": " << error.what() << std::endl;
    } catch (const std::exception& error) {
      throw std::runtime_error(name + ": " + error.what());
    }
  }
  log << tally.done << " done, " << tally.skipped << " skipped, " << tally.wrong << " wrong" << std::endl;
  return tally;
}

}  // namespace tilesim::probe
