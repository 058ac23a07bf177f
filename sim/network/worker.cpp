#include "sim/network/worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tilesim::sim {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr auto kProgram = "tilesim-network";

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

double timeout_seconds() {
  constexpr double kUsual = 20;
  constexpr double kLongest = 1e6;
  const std::string text = environment("TILESIM_NETWORK_TIMEOUT");
  return text.empty() ? kUsual : at_place("TILESIM_NETWORK_TIMEOUT", [&] {
    const double seconds = parse_number(text);
    if (seconds <= 0) throw InputError("must be above 0 seconds, not {}", text);
    return std::min(seconds, kLongest);
  });
}

fs::path find_program(const fs::path& folder) {
  if (const std::string named = environment("TILESIM_NETWORK"); !named.empty()) return named;
  std::error_code ignored;
  fs::path beside = fs::read_symlink("/proc/self/exe", ignored).parent_path() / kProgram;
  if (!folder.empty() && fs::exists(folder / kProgram, ignored)) return folder / kProgram;
  if (fs::exists(beside, ignored)) return beside;
  throw WorkerError(fmt::format(
      "several devices need the network worker, and there is no {}. Install SimGrid (libsimgrid-dev) and "
      "build again, or name the worker in TILESIM_NETWORK",
      (folder.empty() ? beside : folder / kProgram).string()));
}

// A running worker. It ends by itself when the socket closes, so however this process ends, it follows.
class Process {
 public:
  explicit Process(fs::path program) : program_(std::move(program)) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start(errno);
    // If the host has closed a standard stream, nothing that it prints may land in the socket.
    socket_ = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(ends[0]);
    const int failure = socket_ < 0 ? EMFILE : spawn(ends[1]);
    close(ends[1]);
    if (failure == 0) return;
    close(socket_);
    fail_to_start(failure);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  ~Process() {
    close(socket_);
    // A child that the host has already reaped may have passed its number on.
    if (!child_state()) return;
    kill(-pid_, SIGKILL);
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  int socket() const { return socket_; }

  // Between requests it has nothing to say, so anything on the socket is its end.
  bool waiting() const {
    pollfd event{socket_, POLLIN, 0};
    return poll(&event, 1, 0) == 0;
  }

  protocol::Message ask(std::string_view word, std::string_view body, double timeout) {
    constexpr std::size_t kLongestHeader = 64;
    timeout_ = timeout;
    deadline_ = Clock::now() + std::chrono::ceil<Clock::duration>(std::chrono::duration<double>(timeout));
    send_all(protocol::encode(word, body));

    std::string text;
    while (text.find('\n') == std::string::npos && text.size() < kLongestHeader) receive_some(text);
    const std::size_t header = std::min(text.find('\n'), kLongestHeader);
    protocol::Message answer;
    std::size_t length = 0;
    if (!(std::istringstream(text.substr(0, header)) >> answer.word >> length) || header == kLongestHeader ||
        (answer.word != protocol::kDone && answer.word != protocol::kRefused &&
         answer.word != protocol::kFailed))
      fail("gave an answer that makes no sense");
    answer.body = text.substr(header + 1);
    while (answer.body.size() < length) receive_some(answer.body);
    if (answer.word == protocol::kFailed) fail("failed: " + answer.body);
    return answer;
  }

 private:
  int spawn(int socket) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, socket, STDOUT_FILENO);
    // In a group of its own, it outlives a Ctrl-C that the host survives, and one signal ends its job too.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    std::string name = program_.string();
    const std::array<char*, 2> arguments{name.data(), nullptr};
    const int failure = posix_spawn(&pid_, name.c_str(), &files, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
  }

  // Nothing if it is no longer our child. It stays unreaped, which keeps the group's number ours.
  std::optional<siginfo_t> child_state() const {
    siginfo_t state{};
    if (waitid(P_PID, static_cast<id_t>(pid_), &state, WEXITED | WNOHANG | WNOWAIT) != 0) return std::nullopt;
    return state;
  }

  void wait_until_ready(short events) const {
    for (pollfd event{socket_, events, 0};;) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now()).count();
      if (left <= 0) {
        fail(fmt::format("gave no answer in {} s, and was stopped; TILESIM_NETWORK_TIMEOUT allows longer",
                         timeout_));
      }
      if (poll(&event, 1, static_cast<int>(left)) > 0) return;
    }
  }

  void send_all(std::string_view text) const {
    while (!text.empty()) {
      wait_until_ready(POLLOUT);
      const ssize_t sent = send(socket_, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (sent < 0 && errno != EINTR && errno != EAGAIN) fail_as_ended();
      if (sent > 0) text.remove_prefix(static_cast<std::size_t>(sent));
    }
  }

  void receive_some(std::string& text) const {
    wait_until_ready(POLLIN);
    std::array<char, 1 << 14> buffer{};
    const ssize_t got = recv(socket_, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN)) fail_as_ended();
    if (got > 0) text.append(buffer.data(), static_cast<std::size_t>(got));
  }

  [[noreturn]] void fail(const std::string& what) const {
    throw WorkerError(fmt::format("the network worker {} {}", program_.string(), what));
  }

  [[noreturn]] void fail_to_start(int error) const {
    fail(fmt::format("cannot be started: {}", std::strerror(error)));
  }

  [[noreturn]] void fail_as_ended() const {
    constexpr int kLoaderFailed = 127;
    // The socket closes a moment before the status is there.
    std::optional<siginfo_t> state = child_state();
    for (int tries = 0; state && state->si_pid == 0 && tries < 500; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      state = child_state();
    }
    if (!state || state->si_pid == 0) fail("ended without an answer");
    if (state->si_code != CLD_EXITED) fail(fmt::format("died: {}", strsignal(state->si_status)));
    fail(fmt::format("ended with status {} and no answer{}", state->si_status,
                     state->si_status == kLoaderFailed ? "; is SimGrid's library installed?" : ""));
  }

  fs::path program_;
  pid_t pid_ = 0;
  int socket_ = -1;
  double timeout_ = 0;
  Clock::time_point deadline_;
};

// Jobs take a millisecond or two and are remembered, so one worker serves all threads in turn.
struct Connection {
  std::mutex mutex;
  fs::path folder;
  std::optional<Process> process;
  std::atomic<int> failures = 0;
  std::string last_failure;
};

Connection& connection() {
  static std::unique_ptr<Connection> current = [] {
    // A forked child must neither use nor end its parent's worker, and the mutex may be locked for good
    // there.
    pthread_atfork(nullptr, nullptr, [] {
      const Connection* parents = current.release();
      current = std::make_unique<Connection>();
      if (parents == nullptr) return;
      if (parents->process) close(parents->process->socket());
      current->folder = parents->folder;
    });
    return std::make_unique<Connection>();
  }();
  return *current;
}

}  // namespace

void set_worker_folder(const fs::path& folder) {
  const std::lock_guard lock(connection().mutex);
  connection().folder = folder;
}

protocol::Message ask_worker(std::string_view word, std::string_view body) {
  const double timeout = timeout_seconds();
  Connection& shared = connection();
  const int earlier_failures = shared.failures;
  const std::lock_guard lock(shared.mutex);
  // Threads that queued behind a hung worker do not each wait for another.
  if (shared.failures != earlier_failures) throw WorkerError(shared.last_failure);
  try {
    if (!shared.process || !shared.process->waiting()) shared.process.emplace(find_program(shared.folder));
    return shared.process->ask(word, body, timeout);
  } catch (const WorkerError& error) {
    shared.process.reset();
    shared.last_failure = error.what();
    ++shared.failures;
    throw;
  }
}

void stop_worker() {
  const std::lock_guard lock(connection().mutex);
  connection().process.reset();
}

}  // namespace tilesim::sim
