// The worker's life and failures, with shell scripts in its place.
#include "sim/network/worker.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "cluster.hpp"
#include "running.hpp"

namespace tilesim {
namespace {

// Only a bound on a failure; a pass takes no waiting.
template <class Condition>
bool eventually(const Condition& holds) {
  for (int tries = 0; tries < 3000 && !holds(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return holds();
}

// "NUMBER (NAME) STATE PARENT ...", or nothing.
std::string state_of(const std::filesystem::path& process) {
  std::string state;
  std::getline(std::ifstream(process / "stat"), state);
  return state;
}

pid_t sleeping_child_of(pid_t parent) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string state = state_of(entry);
    if (state.find(fmt::format("(tilesim-network) S {} ", parent)) != std::string::npos)
      return std::stoi(state);
  }
  return 0;
}

bool has_ended(pid_t process) {
  const std::string state = state_of(fmt::format("/proc/{}", process));
  return state.empty() || state.find(") Z ") != std::string::npos;
}

// The seconds that a link of 1 GB/s takes for so many gigabytes, straight from the worker.
double ask_about(int gigabytes) {
  return std::stod(
      sim::ask_worker(sim::protocol::kDrain, fmt::format("1 1e9 1 {}000000000 1 0 1", gigabytes)).body);
}

// Takes the worker's place for one test. Its script notes the process's number, then runs `commands`.
class Mock {
 public:
  explicit Mock(std::string_view commands, const char* timeout = "60") {
    sim::stop_worker();
    const std::string script = folder.write(
        "worker", fmt::format("#!/bin/sh\ncd '{}'\necho $$ >pid\n{}\n", folder.path(), commands));
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    setenv("TILESIM_NETWORK", script.c_str(), 1);
    setenv("TILESIM_NETWORK_TIMEOUT", timeout, 1);
  }
  ~Mock() {
    sim::stop_worker();
    unsetenv("TILESIM_NETWORK");
    unsetenv("TILESIM_NETWORK_TIMEOUT");
  }

  // 0 if it has not been written.
  pid_t noted(std::string_view file = "pid") const {
    pid_t process = 0;
    std::ifstream(folder.path(file)) >> process;
    return process;
  }

  Scratch folder;
};

constexpr auto kRealWorker = "exec '" TILESIM_WORKER_FOLDER "/tilesim-network'";

// The tests are not beside the worker, so they say where it is, as any other host would.
const bool kFolderIsSet = (sim::set_worker_folder(TILESIM_WORKER_FOLDER), true);

}  // namespace

TEST_CASE("a missing worker is named, with the remedy") {
  sim::stop_worker();
  const Scratch empty;
  sim::set_worker_folder(empty.path());
  CHECK_THROWS_WITH(ask_about(1), Says(empty.path("tilesim-network")) && Says("Install SimGrid"));
  sim::set_worker_folder(TILESIM_WORKER_FOLDER);
  CHECK(ask_about(1) == exactly(1));

  const Mock mock("");
  std::filesystem::remove(mock.folder.path("worker"));
  CHECK_THROWS_WITH(ask_about(1), Says("cannot be started: No such file"));
}

TEST_CASE("a worker that dies or talks nonsense is an error") {
  const auto [commands, words] = GENERATE(table<std::string, std::string>({
      {"exit 3", "status 3"},
      {"exit 127", "SimGrid's library"},
      {"read request; kill -KILL $$", "died: Killed"},
      {"read request; printf 'done 50\\n1.5'", "status 0"},
      {"echo hello; exec sleep 600", "makes no sense"},
      {"exec yes", "makes no sense"},
      {"exec cat", "makes no sense"},
  }));
  const Mock mock(commands);
  CAPTURE(commands);
  const std::string expected = words;
  CHECK_THROWS_WITH(ask_about(1), Says(expected));
  CHECK(has_ended(mock.noted()));
}

TEST_CASE("an answer that is no time is an error") {
  const Mock mock("read request; printf 'done 3\\nnan'; exec sleep 600");
  const sim::FoldedFlows unseen{{{Bandwidth{1}}}, {{Bytes{17}, {{0, 1}}}, {Bytes{19}, {{0, 1}}}}};
  CHECK_THROWS_WITH(sim::drain_time(unseen, std::array{1.0}), Says("not a time"));
}

TEST_CASE("a worker that hangs is ended, with its children") {
  const Mock mock("sleep 600 & echo $! >child; wait", "1");
  // The request is more than the socket holds, and nothing reads it.
  CHECK_THROWS_WITH(sim::ask_worker(sim::protocol::kDrain, std::string(1 << 22, ' ')),
                    Says("no answer in 1 s"));
  CHECK(has_ended(mock.noted()));
  CHECK(eventually([&] { return has_ended(mock.noted("child")); }));
}

TEST_CASE("one worker serves many threads, and another takes its place if it is lost") {
  const Mock mock(kRealWorker);
  std::vector<std::future<double>> answers;
  for (int size = 1; size <= 8; ++size) answers.push_back(std::async(std::launch::async, ask_about, size));
  for (int size = 1; std::future<double> & answer : answers) CHECK(answer.get() == exactly(size++));

  const pid_t first = mock.noted();
  REQUIRE(first > 0);
  kill(first, SIGKILL);
  REQUIRE(eventually([&] { return has_ended(first); }));
  CHECK(ask_about(2) == exactly(2));
  CHECK(mock.noted() != first);
}

TEST_CASE("a forked host has its own worker, which ends with it even in the middle of a job") {
  const Mock mock(kRealWorker);
  CHECK(ask_about(1) == exactly(1));
  const pid_t ours = mock.noted();

  // SimGrid waits for ever on a profile that is a pipe with no writer.
  const std::string pipe = mock.folder.path("pipe");
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  const sim::Platform stuck = sim::read_platform(platform_file(
      mock.folder,
      fmt::format(R"(<zone id="z" routing="Full"><host id="a" speed="1f" speed_file="{}"/></zone>)", pipe)));
  const pid_t host = fork();
  REQUIRE(host >= 0);
  if (host == 0) {
    try {
      sim::count_hosts(stuck);
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  pid_t theirs = 0;
  pid_t job = 0;
  CHECK(eventually([&] {
    theirs = mock.noted();
    job = sleeping_child_of(theirs);
    return theirs != ours && job > 0;
  }));
  kill(host, SIGKILL);
  int status = 0;
  waitpid(host, &status, 0);
  CHECK(WIFSIGNALED(status));
  CHECK(eventually([&] { return has_ended(theirs) && has_ended(job); }));
  CHECK(!has_ended(ours));
  CHECK(ask_about(3) == exactly(3));
}

TEST_CASE("a run on one device starts no worker, and another size of a collective asks nothing new") {
  simulate_words("all_reduce hw=h100 devices=4 bytes=100000000");
  const Mock mock("exit 1");
  CHECK(simulate_words("step hw=h100 model=gpt2").us() > 0);
  CHECK(simulate_words("all_reduce hw=h100 devices=4 bytes=200000000 link.bandwidth=x2").us() > 0);
  require_devices(Cluster("h100", platform_file(mock.folder, "")).setup.device.system, 1);
  CHECK(mock.noted() == 0);
}

}  // namespace tilesim
