#include "support/host_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace tilesim {

Bytes host_memory() {
  double most = product(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) most = std::min(most, as_double(limit.rlim_cur));
  }
  // A container without a limit has "max" there.
  if (double limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) most = std::min(most, limit);
  return {most};
}

}  // namespace tilesim
