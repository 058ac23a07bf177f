#include "hw_models/devices/area_anchor.hpp"

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/hardware_file.hpp"

namespace tilesim {
namespace {

constexpr double kUsualProcess = 5;

bool has_densities(const Hardware& hardware) { return hardware.area.core >= Area{}; }

}  // namespace

void AreaAnchor::open(Document& document, Hardware& hardware) {
  at_place(document.origin, [&] {
    if (const auto text = document.take("area.process")) {
      const double process = at_place("area.process", [&] { return parse_number(*text); });
      if (process < 1 || process > 28) throw InputError("area.process: must be from 1 to 28 nanometres");
      const bool gives_densities = std::ranges::count(document.entries, "area.matrix", &Entry::key) > 0 &&
                                   std::ranges::count(document.entries, "area.core", &Entry::key) > 0;
      if (gives_densities || (has_densities(hardware) && !process_)) {
        throw InputError(
            "area.process: cannot act, since the densities are written out; start from a preset with 'base'");
      }
      if (has_densities(hardware)) change_process(hardware, *process_, process);
      process_ = process;
    }
    const auto text = document.take("area.die");
    gave_die_ = text.has_value();
    if (!text) return;
    die_.value = at_place("area.die", [&] { return parse_reading(*text, {Dimension{.area = 1}}).value; });
    if (die_ < Area{1} || die_ > Area{1e6}) throw InputError("area.die: must be from 1 to 1000000 mm2");
  });
}

// A preset is its die. What a user's file changes adds to that.
void AreaAnchor::close(const Document& document, Hardware& hardware) {
  if (!gave_die_ && !(document.preset && device_catalog().has(document.origin))) return;
  const bool derived = has_densities(hardware) && !document.preset;
  finish(hardware);
  if (die_ && hardware.cores > 0 && hardware.clock) hold_die(document, hardware, derived);
}

// A real chip's die says how dense its parts are. A design that is derived from one has that chip's
// densities, so its die can only be checked.
void AreaAnchor::hold_die(const Document& document, Hardware& hardware, bool derived) const {
  constexpr double kDoubt = 2;  // of any one density
  const Area needed = area_of(hardware);
  if (derived ? needed > die_ * (1 + 1e-9) : anchor_area(hardware, die_) < 1 / kDoubt && !document.preset) {
    throw InputError(
        "{}: area.die: the design takes about {:.0f} mm2, which {:.0f} cannot hold; leave out area.die, or "
        "give "
        "a smaller area.process or densities of your own",
        document.origin, needed.value, die_.value);
  }
  if (derived) hardware.area.other += die_ - needed;
}

void AreaAnchor::finish(Hardware& hardware) const {
  fill_in_densities(hardware, process_.value_or(kUsualProcess));
}

}  // namespace tilesim
