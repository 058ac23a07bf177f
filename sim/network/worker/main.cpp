// tilesim-network: answers requests on its standard input until that closes. SimGrid's engine runs once in a
// process, so each job has a fork of its own, which finds the library already loaded.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <iostream>
#include <optional>
#include <sstream>

#include "../protocol.hpp"
#include "jobs.hpp"

namespace tilesim::sim {
namespace {

// The first lines of what SimGrid said, without the backtrace that follows them.
std::string complaint(const std::string& said) {
  constexpr std::size_t kLongest = 400;
  std::istringstream lines(said.substr(0, said.find("Backtrace")));
  std::string words;
  for (std::string word; words.size() < kLongest && lines >> word;)
    words += (words.empty() ? "" : " ") + word;
  return words;
}

// Whatever the job prints goes to `pipe`. After a zero byte comes its answer.
[[noreturn]] void become_job(const protocol::Message& request, int pipe, pid_t server) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != server) _exit(1);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  close(STDIN_FILENO);
  dup2(pipe, STDOUT_FILENO);
  dup2(pipe, STDERR_FILENO);
  try {
    const std::string answer = (request.word == protocol::kDrain ? drain_job : routes_job)(request.body);
    std::cout << '\0' << answer << std::flush;
    _exit(0);
  } catch (const std::exception& error) {
    std::cout << error.what() << std::flush;
    _exit(1);
  }
}

// Nothing if tilesim went away first.
std::optional<std::string> read_job(int pipe) {
  std::string text;
  std::array<pollfd, 2> events{{{pipe, POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
  for (std::array<char, 1 << 14> buffer{};;) {
    if (poll(events.data(), events.size(), -1) < 0) continue;
    if (events[1].revents != 0) return std::nullopt;
    const ssize_t got = read(pipe, buffer.data(), buffer.size());
    if (got <= 0) return text;
    text.append(buffer.data(), static_cast<std::size_t>(got));
  }
}

std::string answer(const protocol::Message& request) {
  if (request.word != protocol::kDrain && request.word != protocol::kRoutes)
    return protocol::encode(protocol::kFailed, "it is of another version of tilesim");
  std::array<int, 2> ends{};
  const pid_t server = getpid();
  const pid_t job = pipe(ends.data()) == 0 ? fork() : -1;
  if (job < 0)
    return protocol::encode(protocol::kFailed, std::string("cannot fork: ") + std::strerror(errno));
  if (job == 0) become_job(request, ends[1], server);
  close(ends[1]);
  const std::optional<std::string> said = read_job(ends[0]);
  close(ends[0]);
  if (!said) kill(job, SIGKILL);
  int status = 0;
  waitpid(job, &status, 0);

  if (!said) return "";
  if (status == 0) return protocol::encode(protocol::kDone, said->substr(said->find('\0') + 1));
  // SimGrid meets bad input with an exception, an abort, or at worst a bad access.
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const std::string words = complaint(*said);
  if (signal != 0 && signal != SIGABRT && signal != SIGSEGV)
    return protocol::encode(protocol::kFailed, std::string("its job died: ") + strsignal(signal));
  return protocol::encode(protocol::kRefused, words.empty() ? "it crashed without a word" : words);
}

// A host's open pipes must not be held open here, and its way with signals is not ours.
void shed_inheritance() {
  constexpr int kUsualFiles = 1024;
  for (int file = STDERR_FILENO + 1; file < kUsualFiles; ++file) close(file);
  std::signal(SIGCHLD, SIG_DFL);
}

}  // namespace
}  // namespace tilesim::sim

int main(int argc, char** /*argv*/) {
  using namespace tilesim::sim;
  if (argc > 1 || isatty(STDIN_FILENO) != 0) {
    std::cerr << "tilesim-network times transfers for tilesim, which starts and ends it.\n";
    return 2;
  }
  shed_inheritance();
  protocol::Message request;
  for (std::size_t length = 0; std::cin >> request.word >> length && std::cin.get() == '\n';) {
    request.body.resize(length);
    if (!std::cin.read(request.body.data(), static_cast<std::streamsize>(length))) return 1;
    std::cout << answer(request) << std::flush;
  }
  return 0;
}
