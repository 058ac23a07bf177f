// `measure --with torch`: hands the process over to Python, which runs the file installed as tilesim-torch.
#pragma once

#include "frontend/commands/commands.hpp"

namespace tilesim::cli {

enum class Instrument { probe, torch };
constexpr auto names_of(Instrument /*unused*/) { return names("probe", "torch"); }

// The one that --with names; else the probe, unless there is none.
Instrument instrument_of(const Arguments& arguments);

[[noreturn]] void measure_with_torch(const Arguments& arguments);

}  // namespace tilesim::cli
