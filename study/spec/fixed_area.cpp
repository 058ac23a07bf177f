#include "study/spec/fixed_area.hpp"

#include <cmath>

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/hardware_file.hpp"

namespace tilesim {
namespace {

// Area is linear in each figure, so doubling one adds what it takes now.
Area area_taken_by(const Hardware& hardware, const std::string& key) {
  Hardware doubled = hardware;
  fields_of(doubled).set(key, "x2");
  const Area taken = area_of(doubled) - area_of(hardware);
  if (taken < Area{1e-6}) throw InputError("{} takes no area on {}", key, hardware.name);
  return taken;
}

}  // namespace

void require_area_cost(const Hardware& hardware, const std::string& key) { area_taken_by(hardware, key); }

std::string solve_for_area(Hardware hardware, const std::string& key, Area area) {
  constexpr double kSlack = 1e-10;
  constexpr int kDigits = 6;
  const Area taken = area_taken_by(hardware, key);
  const double scale = (1 + (area - area_of(hardware)) / taken) * (1 + kSlack);
  const std::string present = fields_of(hardware).find(key)->print();
  const auto [number, unit] = parse_leading_number(present);
  const double most = number * scale;
  const double grain = unit.empty() || unit == "B" ? 1 : std::pow(10, std::ceil(std::log10(most)) - kDigits);
  if (!(most >= grain)) {
    throw InputError("{} mm2 leave no room for {}: the rest takes {:.1f}", rounded_text(area.value), key,
                     (area_of(hardware) - taken).value);
  }
  return fmt::format("{:.15g}{}", std::floor(most / grain) * grain, unit);
}

}  // namespace tilesim
