#include "study/spec/values.hpp"

#include <algorithm>
#include <cmath>

#include "support/number_format.hpp"
#include "support/unit_text.hpp"

namespace tilesim {
namespace {

constexpr const char* kSteps = "':+STEP', ':xFACTOR', or a number of points such as ':lin5' or ':log5'";

struct Amount {
  bool multiple = false;
  double number = 0;
  std::string unit;
};

Amount parse_amount(std::string_view text) {
  text = trim(text);
  const bool multiple = text.starts_with('x') || text.starts_with('X');
  const auto [number, unit] = parse_leading_number(text.substr(multiple ? 1 : 0));
  return {multiple, number, std::string(unit)};
}

template <Dimension D>
constexpr Dimension dimension_of(Quantity<D> /*unused*/) {
  return D;
}

double in_unit(const Amount& amount, const std::string& unit) {
  if (amount.unit == unit) return amount.number;
  if (amount.unit.empty() || unit.empty()) throw InputError("give both ends and the step a unit, or none");
  const Reading one =
      parse_reading("1" + unit, {dimension_of(Bytes{}), dimension_of(Bandwidth{}), dimension_of(Seconds{}),
                                 dimension_of(Hertz{}), dimension_of(Watts{}), dimension_of(Cycles{})});
  return amount.number * parse_reading("1" + amount.unit, {one.dimension}).value / one.value;
}

Count checked_length(double points) {
  if (!(points <= as_double(kMostPoints)))
    throw InputError("has {:.3g} values, and the limit is {}", points, kMostPoints);
  return static_cast<Count>(points);
}

// Slips that would otherwise be taken for other values, or be refused with no hint.
void check_spelling(std::string_view item, std::string_view previous) {
  if (item.starts_with('0') && may_group_thousands(fmt::format("{},{}", previous, item), ','))
    throw InputError("'{0},{1}' is ambiguous, as commas divide the values; write {0}{1}", previous, item);
  if (item.find(':') != std::string_view::npos && item.find("..") == std::string_view::npos)
    throw InputError("'{}' is neither a number nor a range, which is FROM..TO with {}", item, kSteps);
}

bool parses_as(const std::string& text, CellType type) {
  try {
    parse_cell(text, type);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

std::string unit_of(std::string_view value) {
  const Amount amount = parse_amount(value);
  return amount.multiple ? "x" : amount.unit;
}

double magnitude_of(std::string_view value, const std::string& unit) {
  Amount amount = parse_amount(value);
  if (amount.multiple) amount.unit = "x";
  return in_unit(amount, unit);
}

std::uint64_t scramble(std::uint64_t state) {
  state += 0x9e3779b97f4a7c15;
  state = (state ^ (state >> 30U)) * 0xbf58476d1ce4e5b9;
  state = (state ^ (state >> 27U)) * 0x94d049bb133111eb;
  return state ^ (state >> 31U);
}

std::uint64_t hash_text(std::string_view text, std::uint64_t state) {
  for (const char letter : text) state = (state ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return state;
}

std::string Values::Run::between(double share, int digits) const {
  if (!is_range) return prefix;
  const double value = geometric ? from * std::pow(to / from, share) : from + (to - from) * share;
  if (whole) return std::to_string(std::llround(value));
  return fmt::format("{}{:.{}g}{}", prefix, value, digits, unit);
}

std::string Values::Run::at(Count index) const {
  constexpr int kDigits = 10;
  return between(count > 1 ? as_double(index) / as_double(count - 1) : 0, kDigits);
}

Values::Values(const std::vector<std::string>& items, Domain domain, bool sampled) : domain_(domain) {
  if (items.empty()) throw InputError("has no values");
  for (const std::string& item : items) {
    if (trim(item).empty()) throw InputError("has an empty value");
    if (domain != Domain::names) check_spelling(item, &item == items.data() ? "" : *(&item - 1));
    if (domain == Domain::names || item.find("..") == std::string::npos) {
      add({.prefix = std::string(trim(item))});
    } else {
      at_place(item, [&] { add_range(trim(item), domain, sampled); });
    }
  }
}

void Values::add(Run run) {
  run.first = size_;
  size_ = checked_length(as_double(size_ + run.count));
  runs_.push_back(std::move(run));
}

void Values::add_range(std::string_view text, Domain domain, bool sampled) {
  constexpr double kSlack = 1e-9;
  constexpr double kLargestWhole = 0x1p53;
  const std::size_t dots = text.find("..");
  const std::size_t colon = std::min(text.find(':', dots), text.size());
  if (text.substr(dots).starts_with("...")) throw InputError("a range has two dots: FROM..TO");
  const Amount from = parse_amount(text.substr(0, dots));
  const Amount to = parse_amount(text.substr(dots + 2, colon - dots - 2));
  if (from.multiple != to.multiple) throw InputError("make both ends multiples, as in x0.5..x2, or neither");
  const std::string_view step = trim(text.substr(std::min(colon + 1, text.size())));
  Run run{from.multiple ? "x" : "", from.unit, from.number, in_unit(to, from.unit)};
  run.is_range = true;
  run.whole = domain == Domain::whole && !from.multiple && from.unit.empty();
  run.geometric = step.starts_with("log") || step.starts_with('x');
  if (run.to < run.from) throw InputError("a range goes from its lower end to its higher");
  if (run.geometric && run.from <= 0) throw InputError("a geometric range must start above 0");
  if (!std::isfinite(run.geometric ? run.to / run.from : run.to - run.from))
    throw InputError("its ends are too far apart");
  if (run.whole && (run.from != std::floor(run.from) || run.to != std::floor(run.to) ||
                    std::max(-run.from, run.to) > kLargestWhole))
    throw InputError("its ends must be whole numbers, up to 2^53");

  if (step.starts_with('+') || (step.empty() && run.whole && !sampled)) {
    const double stride = step.empty() ? 1 : in_unit(parse_amount(step.substr(1)), run.unit);
    if (stride <= 0 || !std::isfinite(stride)) throw InputError("its step must be above 0, and finite");
    run.count = checked_length(std::floor((run.to - run.from) / stride + kSlack) + 1);
    run.to = run.from + stride * as_double(run.count - 1);
  } else if (step.starts_with('x')) {
    const double factor = parse_number(step.substr(1));
    if (factor <= 1) throw InputError("its factor must be above 1");
    run.count = checked_length(std::floor(std::log(run.to / run.from) / std::log(factor) + kSlack) + 1);
    run.to = run.from * std::pow(factor, as_double(run.count - 1));
  } else if (step.empty() || step == "log") {
    if (!sampled) throw InputError("needs --samples, or else {}", kSteps);
    run.stepless = true;
  } else if (step.size() > 3 && (step.starts_with("lin") || step.starts_with("log"))) {
    run.count = checked_length(as_double(parse_count(step.substr(3))));
    if (run.count < 2) throw InputError("needs at least 2 points");
  } else {
    throw InputError("'{}' is not a step; write {}", step, kSteps);
  }

  asked_ = checked_length(as_double(asked_ + run.count));

  // Where steps are shorter than 1, rounding would repeat a value, so those become steps of 1.
  if (run.whole && run.count > 1) {
    const double steps = as_double(run.count - 1);
    const double factor = run.geometric ? std::pow(run.to / run.from, 1 / steps) : 1;
    const double stride = run.geometric ? 0 : (run.to - run.from) / steps;
    Run dense = run;
    for (; run.count > 1 && run.from * (factor - 1) + stride < 1 - kSlack; --run.count)
      run.from = run.from * factor + stride;
    dense.geometric = false;
    dense.to = std::round(run.from) - 1;
    dense.count = std::llround(dense.to - dense.from) + 1;
    if (dense.count > 0) add(dense);
  }
  add(run);
}

const Values::Run& Values::run_of(Count index) const {
  return *(std::ranges::upper_bound(runs_, index, {}, &Run::first) - 1);
}

std::string Values::at(Count index) const {
  const Run& run = run_of(index);
  return run.at(index - run.first);
}

std::string Values::sample(std::uint64_t random) const {
  constexpr int kDigits = 5;
  const auto index = static_cast<Count>(random % static_cast<std::uint64_t>(size_));
  Run run = run_of(index);
  if (!run.stepless) return at(index);
  // Rounding would give the ends half their share.
  if (run.whole) {
    run.from -= 0.499;
    run.to += 0.499;
  }
  return run.between(as_double(scramble(random) >> 11U) * 0x1p-53, kDigits);
}

std::vector<std::string> Values::landmarks() const {
  std::vector<std::string> found;
  for (const Run& run : runs_) {
    found.push_back(run.at(0));
    if (run.is_range) found.push_back(run.between(1, 10));
  }
  return found;
}

CellType Values::type() const {
  if (domain_ == Domain::names) return CellType::text;
  const CellType type = domain_ == Domain::whole ? CellType::integer : CellType::number;
  const bool plain =
      std::ranges::all_of(landmarks(), [&](const std::string& text) { return parses_as(text, type); });
  return plain ? type : CellType::text;
}

}  // namespace tilesim
