// Where collectives that may be under way together meet in the system.
#pragma once

#include <span>

#include "hw_models/kernel/metrics.hpp"
#include "hw_models/machine/machine.hpp"

namespace tilesim {

using LinkShares = std::array<double, kLinkClasses>;

// For each collective, the share of its transfer for which it keeps each class of link busy. A link that
// another loads at least as heavily in every collective can never hold one back, and is in no class.
std::vector<LinkShares> link_classes(std::span<const Communication* const> collectives);

}  // namespace tilesim
