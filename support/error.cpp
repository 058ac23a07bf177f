#include "support/error.hpp"

#include <algorithm>

#include "support/spelling.hpp"
#include "support/text.hpp"

namespace tilesim {

InputError unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& known) {
  constexpr std::size_t kLongestList = 24;
  const std::string typed = lower(name.substr(0, 80));
  const auto distance = [&](const std::string& candidate) {
    const bool abbreviated = typed.size() > 2 && candidate.find(typed) != std::string::npos;
    return abbreviated ? std::size_t{1} : edit_distance(typed, candidate);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end()) return InputError("unknown {} '{}'", what, name);
  // Any word of one or two letters is within two slips of any other.
  const std::size_t letters = typed.size() - std::min(typed.size(), typed.find_first_not_of('-'));
  if (letters > 2 && distance(*nearest) <= std::max<std::size_t>(2, letters / 3))
    return InputError("unknown {} '{}'; did you mean '{}'?", what, name, *nearest);
  if (known.size() > kLongestList)
    return InputError("unknown {} '{}'; the nearest is '{}'", what, name, *nearest);
  return InputError("unknown {} '{}'; choose from {}", what, name, join(known, ", "));
}

}  // namespace tilesim
