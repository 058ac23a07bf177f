// `tilesim __reference`: every command, option and key as JSON, from which tools/generate.py writes the
// manual's reference and Python's keyword arguments.
#pragma once

#include "frontend/commands/commands.hpp"

namespace tilesim::cli {

int reference(const Arguments& arguments);

}  // namespace tilesim::cli
