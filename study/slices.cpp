#include "study/slices.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

constexpr std::size_t kMostAlongCurve = 100;
constexpr std::size_t kMostAlongSide = 16;
constexpr std::size_t kMostLines = 6;
constexpr std::size_t kMostCurves = 12;
constexpr std::size_t kMostHeatMaps = 4;

// The values of one key, as the rows have them.
struct Spread {
  std::string key;
  std::size_t column = 0;
  std::vector<std::string> values = {};  // up to one more than any picture shows
  std::optional<std::string> unit = {};
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void add(const std::string& value) {
    const bool first = values.empty();
    if (values.size() <= kMostAlongCurve && std::ranges::count(values, value) == 0) values.push_back(value);
    try {
      if (first) unit = unit_of(value);
      if (!unit) return;
      const double amount = magnitude_of(value, *unit);
      low = std::min(low, amount);
      high = std::max(high, amount);
    } catch (const InputError&) {
      unit.reset();
    }
  }
  double amount(const std::string& value) const { return unit ? magnitude_of(value, *unit) : 0; }
};

// Each value alone if there are few; else equal stretches of the amounts, or the first names.
class Bins {
 public:
  Bins() = default;
  Bins(const Spread& spread, std::size_t most)
      : spread_(&spread),
        labels_(spread.values),
        stretches_(spread.unit && spread.values.size() > most && spread.high > spread.low) {
    std::ranges::stable_sort(labels_, {}, [&](const std::string& value) { return spread.amount(value); });
    labels_.resize(std::min(labels_.size(), most));
    for (std::size_t bin = 0; stretches_ && bin < most; ++bin) {
      const double middle = lerp((as_double(bin) + 0.5) / as_double(most));
      labels_[bin] = *spread.unit == "x" ? "x" + rounded_text(middle) : rounded_text(middle) + *spread.unit;
    }
  }

  Slice::Side side() const {
    return spread_ != nullptr ? Slice::Side{spread_->key, labels_, spread_->unit} : Slice::Side{"", labels_};
  }
  double amount(const Row& row) const { return spread_->amount(text_in(row[spread_->column])); }
  // Past the last, for a name that is left out.
  std::size_t bin(const Row& row) const {
    if (spread_ == nullptr) return 0;
    if (!stretches_)
      return static_cast<std::size_t>(std::ranges::find(labels_, text_in(row[spread_->column])) -
                                      labels_.begin());
    const double share =
        (warp(amount(row)) - warp(spread_->low)) / (warp(spread_->high) - warp(spread_->low));
    return std::min(labels_.size() - 1, static_cast<std::size_t>(share * as_double(labels_.size())));
  }

 private:
  bool geometric() const { return spread_->low > 0 && spread_->high > 10 * spread_->low; }
  double warp(double amount) const { return geometric() ? std::log(amount) : amount; }
  double lerp(double share) const {
    const double warped = std::lerp(warp(spread_->low), warp(spread_->high), share);
    return geometric() ? std::exp(warped) : warped;
  }

  const Spread* spread_ = nullptr;
  std::vector<std::string> labels_{""};
  bool stretches_ = false;
};

class SliceMaker {
 public:
  SliceMaker(const Columns& columns, const std::string& measure, Bins across, Bins down)
      : slice_{measure, across.side(), down.side()},
        across_(std::move(across)),
        down_(std::move(down)),
        measure_(find_column(columns, measure).value()),
        feasible_(find_column(columns, "feasible").value()) {
    slice_.cells.assign(slice_.down.labels.size(), std::vector<Slice::Best>(slice_.across.labels.size()));
  }

  void add(const Row& row) {
    const std::optional<double> value = number_in(row[measure_]);
    const std::size_t x = across_.bin(row);
    const std::size_t y = down_.bin(row);
    if (!value || y >= slice_.cells.size() || x >= slice_.cells[y].size()) return;
    Slice::Best& best = slice_.cells[y][x];
    const bool feasible = row[feasible_] == Cell(true);
    const bool better = slice_.measure.ends_with("_us") ? *value < best.value : *value > best.value;
    if (best.value > 0) slice_.exact = false;
    if (best.value == 0 || (feasible == best.feasible ? better : feasible))
      best = {*value, across_.amount(row), feasible};
  }
  const Slice& slice() const { return slice_; }

 private:
  Slice slice_;
  Bins across_;
  Bins down_;
  std::size_t measure_;
  std::size_t feasible_;
};

std::vector<std::string> measures_of(const Study& study) {
  std::vector<std::string> measures{"time_us"};
  for (const StudySpec::Weighted& workload : study.spec().workloads)
    measures.push_back(workload.name + ".time_us");
  // Time alone would always favour the least work.
  const Columns& columns = study.columns();
  if ((find_column(columns, "batch") || find_column(columns, "seq")) && find_column(columns, "tokens_per_s"))
    measures.emplace_back("tokens_per_s");
  return measures;
}

}  // namespace

Slices slices_of(const Study& study, const RowSource& rows) {
  std::vector<Spread> spreads;
  for (const StudySpec::Varied& varied : study.spec().varied) spreads.push_back({varied.key, spreads.size()});
  rows([&](const Row& row) {
    for (Spread& spread : spreads) spread.add(text_in(row[spread.column]));
  });
  if (spreads.front().values.empty()) return {};
  std::ranges::stable_sort(spreads, std::greater{},
                           [](const Spread& spread) { return spread.values.size(); });
  while (spreads.size() > 1 && spreads.back().values.size() == 1) spreads.pop_back();

  // Random points need wider bins, or most would be empty.
  const auto root = static_cast<std::size_t>(std::sqrt(as_double(study.spec().samples)));
  const auto bins = [&](const Spread& spread, std::size_t most, std::size_t of_samples) {
    const bool scattered = root > 0 && spread.unit && spread.values.size() > kMostAlongSide;
    return Bins(spread, scattered     ? std::clamp<std::size_t>(of_samples, 2, most)
                        : spread.unit ? most
                                      : kMostAlongSide);
  };
  std::vector<SliceMaker> curves;
  std::vector<SliceMaker> maps;
  for (const std::string& measure : measures_of(study)) {
    for (const Spread& spread : spreads) {
      const auto lines = std::ranges::find_if(spreads, [&](const Spread& other) {
        return &other != &spread && other.values.size() <= kMostLines;
      });
      if (curves.size() < kMostCurves)
        curves.emplace_back(study.columns(), measure, bins(spread, kMostAlongCurve, root / 2),
                            lines == spreads.end() ? Bins() : Bins(*lines, kMostLines));
    }
    if (spreads.size() > 1 && maps.size() < kMostHeatMaps)
      maps.emplace_back(study.columns(), measure, bins(spreads[1], kMostAlongSide, root / 2),
                        bins(spreads[0], kMostAlongSide, root / 2));
  }
  rows([&](const Row& row) {
    for (SliceMaker& maker : curves) maker.add(row);
    for (SliceMaker& maker : maps) maker.add(row);
  });
  Slices slices;
  for (const SliceMaker& maker : curves) slices.curves.push_back(maker.slice());
  for (const SliceMaker& maker : maps) slices.heat_maps.push_back(maker.slice());
  return slices;
}

}  // namespace tilesim
