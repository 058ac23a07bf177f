#include "validate/calibration/requirements.hpp"

#include "support/unit_text.hpp"

namespace tilesim {
namespace {

std::string text_of(Stack stack) { return fields_of(stack).toml(); }

}  // namespace

void require_one_device(const Observations& seen) {
  for (const Source& source : seen.sources) {
    const Source& first = seen.sources.front();
    const std::string& device = source.setup->device.hardware.name;
    if (device != first.setup->device.hardware.name) {
      throw InputError("{}: is of {}, and other rows are of {}; calibrate one device at a time", source.place,
                       device, first.setup->device.hardware.name);
    }
    if (source.choice.changes() != first.choice.changes() || source.choice.profile != first.choice.profile ||
        (source.communicates && source.choice.system != first.choice.system)) {
      throw InputError(
          "{}: has another profile, system or changed figure than other rows; calibrate one at a time",
          source.place);
    }
    for (const Source& other : std::span(&first, &source)) {
      if (other.choice.stack == source.choice.stack &&
          text_of(other.setup->stack) != text_of(source.setup->stack)) {
        throw InputError("{}: is of another release of {} than other rows; calibrate one at a time",
                         source.place, source.choice.stack);
      }
    }
  }
}

void require_variety(const Observations& seen, bool partial) {
  const std::size_t fewest_rows = partial ? 10 : 20;
  constexpr double kNarrowestRange = 8;
  if (seen.rows < fewest_rows) {
    throw InputError("{} usable rows are too few; add {} more, from a few microseconds to a millisecond long",
                     seen.rows, fewest_rows - seen.rows);
  }
  if (seen.groups < kFewestGroups) {
    throw InputError(
        "the rows are too uniform: they have {} weight shapes, head layouts or loads; add rows with other n "
        "and k, "
        "heads, cols or concurrency, for {} in all",
        seen.groups, kFewestGroups);
  }
  if (partial) return;
  std::vector<Seconds> times;
  for (const Observation& one : seen.all) {
    if (one.sample.time) times.push_back(one.sample.time);
  }
  if (times.empty())
    throw InputError(
        "no row has a latency_us; with --fit power. or --fit cache., energy or traffic alone will do");
  const auto [shortest, longest] = std::ranges::minmax(times);
  if (longest < shortest * kNarrowestRange) {
    throw InputError(
        "the rows are too uniform: all take {} to {}, which cannot tell fixed costs from rates; add much "
        "smaller and larger shapes",
        rounded_text(shortest), rounded_text(longest));
  }
}

}  // namespace tilesim
