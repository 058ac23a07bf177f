#include "frontend/cli/commands.hpp"
namespace tilesim::cli {
int measure(const Arguments&) { return 1; }
}  // namespace tilesim::cli
