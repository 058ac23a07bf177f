// The bounds and conventions that the readers and the writer of workload files share.
#pragma once

#include "support/fields.hpp"
#include "support/limits.hpp"

namespace tilesim::files {

inline constexpr Bounds kExtent{1, limits::kExtent};
inline constexpr Bounds kLong{1, 0x1p48};
inline constexpr Bounds kWidth{1, limits::kHeads};
inline constexpr Bounds kDegree{1, limits::kDevices};
inline constexpr Bounds kSize{1e-6, 1e21};
inline constexpr Bounds kAmount{0, 1e24};

inline constexpr std::size_t kMostItems = limits::kListLength;
inline constexpr std::size_t kMostUses = 256;

// A part may overrun its tensor by rounding.
inline constexpr double kSlack = 1 + 1e-9;

// Names from this character on only tell apart things that are reported as one.
inline constexpr char kAnother = '#';
inline std::string reported(const std::string& name) { return name.substr(0, name.find(kAnother)); }

}  // namespace tilesim::files
