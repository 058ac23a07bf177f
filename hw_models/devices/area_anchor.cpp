#include "hw_models/devices/area_anchor.hpp"

#include "hw_models/devices/area.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "hw_models/devices/process.hpp"

namespace tilesim {
namespace {

bool has_densities(const Hardware& hardware) { return hardware.area.core >= Area{}; }

}  // namespace

// What a file gives itself holds at its own process, unless it names another as its reference.
void AreaAnchor::open_process(Document& document, Hardware& hardware) {
  const auto gives = [&](const char* key) {
    return std::ranges::count(document.entries, key, &Entry::key) > 0;
  };
  if (document.preset && gives("area.reference_process"))
    architecture_process_ = parse_number(*document.take("area.reference_process"));
  if (gives("area.reference_process")) return;
  const auto text = document.take("area.process");
  if (!text) return;
  if (gives("area.matrix") && gives("area.core")) {
    throw InputError(
        "area.process: cannot act, since the densities are written out; say with area.reference_process what "
        "they hold for");
  }
  AreaModel& area = hardware.area;
  if (area.process == 0) area.process = area.reference_process = architecture_process_;
  const Settings process{{"area.process", *text}};
  fields_of(hardware, &process).set("area.process", *text);
  // A preset's figures are already those of its process.
  if (document.preset) area.reference_process = area.process;
  follow_process(hardware);
}

void AreaAnchor::open(Document& document, Hardware& hardware) {
  at_place(document.origin, [&] {
    open_process(document, hardware);
    const auto text = document.take("area.die");
    gave_die_ = text.has_value();
    if (!text) return;
    die_.value = at_place("area.die", [&] { return parse_reading(*text, {Dimension{.area = 1}}).value; });
    if (die_ < Area{1} || die_ > Area{1e6}) throw InputError("area.die: must be from 1 to 1000000 mm2");
  });
}

// A preset is its die. What a user's file changes adds to that.
void AreaAnchor::close(const Document& document, Hardware& hardware) {
  if (hardware.area.process == 0) hardware.area.process = hardware.area.reference_process;
  follow_process(hardware);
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

void AreaAnchor::finish(Hardware& hardware) {
  if (hardware.area.process == 0) hardware.area.process = hardware.area.reference_process = kUsualProcess;
  fill_in_densities(hardware);
}

}  // namespace tilesim
