#include "validate/calibration/parameters.hpp"

#include <algorithm>
#include <cmath>

#include "hw_models/devices/energies.hpp"

namespace tilesim {
namespace {

bool matches(std::string_view prefix, std::string_view key, bool of_stack) {
  constexpr std::string_view kStackOnly = "stack:";
  if (!prefix.starts_with(kStackOnly)) return key.starts_with(prefix);
  return of_stack && key.starts_with(prefix.substr(kStackOnly.size()));
}

// Visits every fitted field, always in the same order.
template <class Action>
void for_each_field(Tunables& tunables, const Prefixes& prefixes, const Action& action) {
  const auto visit = [&](const Field& field, std::optional<std::size_t> stack) {
    const auto chooses = [&](const std::string& prefix) {
      return matches(prefix, field.key, stack.has_value());
    };
    if (prefixes.empty() || std::ranges::any_of(prefixes, chooses)) action(field, stack);
  };
  const Fields physical = parameters_of(tunables.device.profile);
  const std::vector<std::string> held = split(tunables.device.profile.held, ',');
  for (const Field& field : physical.all()) {
    const auto holds = [&](const std::string& prefix) {
      return !prefix.empty() && field.key.starts_with(prefix);
    };
    // To name a key after --fit is to ask for it all the same.
    if (std::ranges::none_of(held, holds) || std::ranges::count(prefixes, field.key) > 0)
      visit(field, std::nullopt);
  }
  for (std::size_t index = 0; index < tunables.stacks.size(); ++index) {
    Stack& stack = tunables.stacks[index];
    const Fields fields = fields_of(stack);
    for (const std::string& key : split(stack.fit, ',')) {
      const Field* field = fields.find(key);
      if (field == nullptr || field->number == nullptr)
        throw InputError("{}: fit: '{}' is not a cost that can be fitted", stack.name, key);
      visit(*field, index);
    }
  }
}

// A bound of zero has no logarithm, so such an axis is shifted a little.
struct Axis {
  double shift;
  double low;
  double span;

  explicit Axis(Bounds bounds)
      : shift(bounds.low > 0 ? 0 : bounds.high / 500),
        low(std::log(bounds.low + shift)),
        span(std::log(bounds.high + shift) - low) {}
  double position(double value) const { return std::clamp((std::log(value + shift) - low) / span, 0.0, 1.0); }
  double value(double position) const { return std::exp(low + position * span) - shift; }
};

// Four digits say more than any measurement here does, and read well in a file.
double four_digits(double value) { return parse_number(fmt::format("{:.4g}", value)); }

}  // namespace

void copy_parameters(Tunables source, Tunables& target, const Prefixes& prefixes) {
  std::vector<double> values;
  for_each_field(source, prefixes,
                 [&](const Field& field, auto /*stack*/) { values.push_back(*field.number); });
  auto value = values.begin();
  for_each_field(target, prefixes, [&](const Field& field, auto /*stack*/) { *field.number = *value++; });
  adopt_energies(target.device.hardware, target.device.profile.power.energies);
}

ParameterSpace::ParameterSpace(Tunables start, Prefixes prefixes)
    : start_(std::move(start)), prefixes_(std::move(prefixes)) {
  for_each_field(start_, prefixes_, [&](const Field& field, std::optional<std::size_t> stack) {
    Parameter parameter{field.key, stack, std::nullopt, field.bounds};
    for (const Family family : all_values<Family>()) {
      if (!stack && field.key.starts_with(fmt::format("{}.", name_of(family)))) parameter.family = family;
    }
    parameters_.push_back(parameter);
    start_point_.push_back(Axis(field.bounds).position(*field.number));
  });
  for (const std::string& prefix : prefixes_) {
    const auto chosen = [&](const Parameter& one) { return matches(prefix, one.key, one.stack.has_value()); };
    if (std::ranges::none_of(parameters_, chosen))
      throw InputError("--fit: no key of the profile, or of a stack's 'fit', begins with '{}'", prefix);
  }
}

Tunables ParameterSpace::at(std::span<const double> point) const {
  Tunables tunables = start_;
  std::size_t index = 0;
  for_each_field(tunables, prefixes_, [&](const Field& field, std::optional<std::size_t> /*stack*/) {
    const double position = point[index];
    if (position == start_point_[index++]) return;
    *field.number =
        std::clamp(four_digits(Axis(field.bounds).value(position)), field.bounds.low, field.bounds.high);
  });
  adopt_energies(tunables.device.hardware, tunables.device.profile.power.energies);
  return tunables;
}

}  // namespace tilesim
