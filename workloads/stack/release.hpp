// Releases of a stack, such as "0.10.2" or "1.2.0rc6".
#pragma once

#include "workloads/stack/stack.hpp"

namespace tilesim {

// The leading numbers, which compare as releases do. Throws InputError if there are none.
std::vector<Count> parse_release(std::string_view text);

// Takes the `[before."0.19"]` tables out of the document. Returns those that apply to `version`, as one
// document with the oldest release last.
Document take_older_releases(Document& document, std::string_view version);

// A warning, if `version` is not among the releases that the stack describes.
std::optional<std::string> release_warning(const Stack& stack, std::string_view version);

}  // namespace tilesim
