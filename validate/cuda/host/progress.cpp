#include "host/progress.hpp"

#include "host/errors.hpp"

namespace tilesim::probe {
namespace {

constexpr size_t kBarWidth = 24, kLineWidth = 79;
constexpr const char* kClearLine = "\r\033[K";

std::string bar(size_t finished, size_t total) {
  const size_t filled = kBarWidth * finished / total;
  return "[" + std::string(filled, '#') + std::string(kBarWidth - filled, '.') + "] " +
         std::to_string(finished) + "/" + std::to_string(total) + " ";
}

}  // namespace

Tally run_jobs(const std::vector<Job>& jobs, const std::function<std::string(const Job&)>& run,
               std::ostream& log, bool terminal) {
  Tally tally;
  const char* const clear = terminal ? kClearLine : "";
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Job& job = jobs[i];
    const std::string name = "row " + std::to_string(job.number) + " (" + describe_row(job.cells) + ")";
    if (terminal) log << clear << (bar(i, jobs.size()) + name).substr(0, kLineWidth) << std::flush;
    try {
      if (!job.skip.empty()) throw Skip(job.skip);
      const std::string result = run(job);
      ++tally.done;
      if (!terminal) log << bar(i + 1, jobs.size()) << name << ": " << result << std::endl;
    } catch (const Skip& reason) {
      ++tally.skipped;
      log << clear << "skipped " << name << ": " << reason.what() << std::endl;
    } catch (const WrongResult& error) {
      ++tally.wrong;
      log << clear << "wrong result in " << name << ": " << error.what() << std::endl;
    } catch (const std::exception& error) {
      log << clear;
      throw std::runtime_error(name + ": " + error.what());
    }
  }
  log << clear << tally.done << " done, " << tally.skipped << " skipped, " << tally.wrong << " wrong"
      << std::endl;
  return tally;
}

}  // namespace tilesim::probe
