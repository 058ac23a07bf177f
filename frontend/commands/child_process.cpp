#include "frontend/commands/child_process.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace tilesim::cli {

std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::vector<std::string> python_command(const char* name) {
  const char* python = std::getenv("TILESIM_PYTHON");
  return {python == nullptr ? "python3" : python, (this_program().parent_path() / name).string()};
}

std::vector<char*> argv_of(std::vector<std::string>& words) {
  std::vector<char*> argv(words.size() + 1, nullptr);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  return argv;
}

std::string flag_of_key(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

std::string nameless_file(const std::string& text) {
  std::FILE* file = std::tmpfile();
  if (file == nullptr || std::fputs(text.c_str(), file) < 0 || std::fflush(file) != 0)
    throw std::runtime_error(fmt::format("cannot write a temporary file: {}", std::strerror(errno)));
  std::rewind(file);
  return fmt::format("/dev/fd/{}", fileno(file));
}

int wait_for(pid_t child, std::string_view name) {
  int status = 0;
  if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
    throw std::runtime_error(fmt::format("{} was killed before it had finished", name));
  return WEXITSTATUS(status);
}

}  // namespace tilesim::cli
