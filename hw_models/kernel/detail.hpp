// How much of a kernel the engine is shown.
#pragma once

#include "support/names.hpp"

namespace tilesim {

enum class Detail { folded, blocks, steps };
constexpr auto names_of(Detail /*unused*/) { return names("folded", "blocks", "steps"); }

}  // namespace tilesim
