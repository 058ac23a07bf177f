#include "validate/calibration/parameters.hpp"

#include <algorithm>
#include <cmath>

#include "hw_models/devices/energies.hpp"

namespace tilesim {
namespace {

// Four digits say more than any measurement here does, and read well in a file.
double four_digits(double value) { return parse_number(fmt::format("{:.4g}", value)); }

double start_of(const Knob& knob) { return Axis::coordinate(knob.axis.position(knob.start)); }

double shifted(const Knob& knob, double shift) {
  return shift == 0 ? knob.start : knob.axis.value(Axis::position_at(start_of(knob) + shift));
}

// A stack's libraries of GEMMs each serve several families.
std::optional<Family> family_of(Subject subject, const std::string& key) {
  for (const Family family : all_values<Family>()) {
    if (subject == Subject::stack && is_gemm(family)) continue;
    if (key.starts_with(fmt::format("{}.", name_of(family)))) return family;
  }
  return std::nullopt;
}

// Times see only the sum of the energies, and only the slowest of a loop's units. A what-if needs each to
// stay plausible, so that the unit which is said to bound a kernel is the one that does.
double pull_on(const Knob& knob) {
  constexpr double kStrong = 12;
  if (knob.key.ends_with("_energy") || knob.key.ends_with("decode.matrix_share")) return kStrong;
  const bool loads_tiles = knob.family && *knob.family < Family::rows;
  return loads_tiles && knob.key.ends_with(".cache_share") ? 2 * kStrong : 1;
}

}  // namespace

// The scale is logarithmic. Over a wide range it is linear near zero, where a cost has no effect left to
// halve.
Axis::Axis(Bounds bounds) : bounds_(bounds), shift_(bounds.high > 50 * bounds.low ? bounds.high / 60 : 0) {}

double Axis::position(double value) const {
  return std::log((std::clamp(value, bounds_.low, bounds_.high) + shift_) / (bounds_.low + shift_)) /
         std::log((bounds_.high + shift_) / (bounds_.low + shift_));
}

double Axis::value(double position) const {
  const double low = bounds_.low + shift_;
  return std::clamp(four_digits(low * std::pow((bounds_.high + shift_) / low, position) - shift_),
                    bounds_.low, bounds_.high);
}

double Axis::coordinate(double position) {
  constexpr double kEdge = 0.03;  // so that a figure can leave the bound that it starts on
  position = std::clamp(position, kEdge, 1 - kEdge);
  return std::log(position / (1 - position));
}

double Axis::position_at(double coordinate) { return 1 / (1 + std::exp(-coordinate)); }

void Rig::turn(const Knob& knob, double number) {
  *knob.number = number;
  adopt_energies(setup.device.hardware, setup.device.profile.power.energies);
}

void Parameters::add_rig(Setup setup, const Homes& homes_of) {
  Rig& rig = rigs.emplace_back(Rig{std::move(setup)});
  const auto add = [&](Subject subject, const Field& field) {
    Knob knob{subject,       field.key, family_of(subject, field.key), field.number, Axis(field.bounds),
              *field.number, {}};
    for (const std::string& home : homes_of(subject, field.key)) {
      const auto [entry, added] = indices_.emplace(std::tuple(subject, home, field.key), values.size());
      if (added) values.push_back({subject, home, field.key, knob.family, pull_on(knob)});
      knob.values.push_back(entry->second);
    }
    if (!knob.values.empty()) rig.knobs.push_back(std::move(knob));
  };
  const Fields physical = parameters_of(rig.setup.device.profile);
  for (const Field& field : physical.all()) add(Subject::profile, field);
  Stack& stack = rig.setup.stack;
  const Fields costs = fields_of(stack);
  for (const std::string& key : split(stack.fit, ',')) {
    if (const Field* field = costs.find(key); field == nullptr || field->number == nullptr)
      throw InputError("{}: fit: '{}' is not a cost that can be fitted", stack.name, key);
  }
  for (const Field& field : costs.all()) {
    if (field.number != nullptr) add(Subject::stack, field);
  }
}

double Parameters::shift_of(const Knob& knob, std::optional<std::size_t> last) const {
  double sum = 0;
  for (const std::size_t value : knob.values) {
    sum += values[value].shift;
    if (value == last) break;
  }
  return sum;
}

double Parameters::coordinate_of(const Knob& knob) const { return start_of(knob) + shift_of(knob); }

double Parameters::number_of(std::size_t value) const {
  for (const Rig& rig : rigs) {
    for (const Knob& knob : rig.knobs) {
      if (std::ranges::count(knob.values, value) > 0) return shifted(knob, shift_of(knob, value));
    }
  }
  throw std::logic_error("a fitted value acts on nothing");
}

void Parameters::apply() {
  for (Rig& rig : rigs) {
    for (const Knob& knob : rig.knobs) rig.turn(knob, shifted(knob, shift_of(knob)));
  }
}

void Parameters::reset() {
  for (Value& value : values) {
    value.shift = 0;
    value.free = true;
  }
  apply();
}

bool begins_any(std::string_view key, const std::vector<std::string>& beginnings) {
  return std::ranges::any_of(
      beginnings, [&](const std::string& start) { return !start.empty() && key.starts_with(start); });
}

}  // namespace tilesim
