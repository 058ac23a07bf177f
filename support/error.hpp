// Errors that are the input's fault.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace tilesim {

class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(printable(fmt::format(format, std::forward<Args>(args)...))) {}
};

// "unknown preset 'h10'; did you mean 'h100'?", or the choices where none is near.
InputError unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& known);

// Runs `action`, and puts `place` (a file, line or key) in front of any complaint about the input.
template <class Action>
decltype(auto) at_place(std::string_view place, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError("{}: {}", place, error.what());
  }
}

}  // namespace tilesim
