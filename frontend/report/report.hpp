// Self-contained HTML pages, each drawn from a command's JSON.
#pragma once

#include "frontend/json/json.hpp"

namespace tilesim {

inline std::string run_report(const Json& /*answer*/) { throw InputError("--report: is not built yet"); }
inline std::string comparison_report(const Json& /*comparison*/) {
  throw InputError("--report: is not built yet");
}

}  // namespace tilesim
