#include <cstdio>
#include <new>

#include "frontend/cli/command_line.hpp"
#include "frontend/commands/commands.hpp"
#include "frontend/commands/terminal.hpp"

int main(int argc, char** argv) {
  using namespace tilesim;
  cli::fill_closed_streams();
  try {
    const int status = cli::execute(std::vector<std::string>(argv + 1, argv + argc));
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs(
        "tilesim: error: out of memory; a coarser --detail, a smaller file or fewer --jobs need less\n",
        stderr);
    return cli::kFailure;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilesim: error: %s\n", printable(error.what()).c_str());
    return dynamic_cast<const InputError*>(&error) != nullptr ? cli::kBadInput : cli::kFailure;
  }
}
