#include "workloads/ops/moe/routing.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <queue>

#include "support/roots.hpp"

namespace tilesim {
namespace {

// Experts that a token chooses with the same probability, so that each one's token count is binomial.
struct Popularity {
  double experts = 0;
  double chance = 0;
};

// Zipf's law: the expert of rank r is chosen in proportion to a power of 1/r, but at most once by a token,
// and the chances sum to top_k. Ranks within an eighth of each other are grouped.
std::vector<Popularity> zipf(Count experts, Count top_k, double power) {
  std::vector<double> weights{0};
  for (Count rank = 1; rank <= experts; ++rank) weights.push_back(std::pow(as_double(rank), -power));
  const auto weight = [&](Count rank) { return weights[static_cast<std::size_t>(rank)]; };
  double sum = std::accumulate(weights.rbegin(), weights.rend(), 0.0);
  Count certain = 0;
  while (certain < top_k && as_double(top_k - certain) * weight(certain + 1) >= sum * (1 - 1e-9))
    sum -= weight(++certain);
  std::vector<Popularity> groups;
  if (certain > 0) groups.push_back({as_double(certain), 1});
  for (Count first = certain + 1; first <= experts && certain < top_k;) {
    const Count end = std::min(experts + 1, first + 1 + first / 8);
    double share = 0;
    for (Count rank = first; rank < end; ++rank) share += weight(rank) / sum;
    groups.push_back({as_double(end - first), share * as_double(top_k - certain) / as_double(end - first)});
    first = end;
  }
  return groups;
}

// Of all the devices' experts.
std::vector<Popularity> popularities(const Moe& moe) {
  // Set by hand, on how the steps of gpt-oss and DeepSeek-R1 grow with the batch in real servers.
  constexpr double kTypicalPower = 0.7;
  if (moe.routing == Routing::skewed) return zipf(moe.experts, moe.top_k, 1);
  if (moe.routing == Routing::typical) return zipf(moe.experts, moe.top_k, kTypicalPower);
  return {{as_double(moe.experts), as_double(moe.top_k) / as_double(moe.experts)}};
}

// The token counts that a binomial law gives any weight worth keeping.
struct LikelyCounts {
  double mean, deviation, low, high;

  LikelyCounts(double tokens, double chance)
      : mean(tokens * chance),
        deviation(std::sqrt(mean * (1 - chance))),
        low(std::max(0.0, std::floor(mean - 4.5 * deviation))),
        high(std::min(tokens, std::ceil(mean + 5 * deviation) + (deviation > 0 ? 1 : 0))) {}
};

// Experts at a few whole token counts. One that falls between two counts is shared between them, which
// conserves both the experts and their tokens.
class Histogram {
 public:
  Histogram(double low, double high) {
    // A count's deviation grows as its square root, so the classes are spaced evenly in that.
    constexpr int kClasses = 24;
    const double first = std::sqrt(low);
    const double stride = (std::sqrt(high) - first) / (kClasses - 1);
    for (double tokens = low; tokens < high;) {
      classes_.push_back({0, tokens});
      tokens =
          std::max(tokens + 1, std::floor(std::pow(first + stride * as_double(classes_.size()), 2) + 0.5));
    }
    classes_.push_back({0, high});
  }

  void add(double experts, double tokens) {
    tokens = std::clamp(tokens, classes_.front().tokens, classes_.back().tokens);
    const auto above = std::ranges::lower_bound(classes_, tokens, {}, &ExpertLoad::tokens);
    above->experts += experts;
    if (above->tokens == tokens) return;
    const auto below = above - 1;
    const double moved = experts * (above->tokens - tokens) / (above->tokens - below->tokens);
    above->experts -= moved;
    below->experts += moved;
  }

  std::vector<ExpertLoad> classes() && { return std::move(classes_); }

 private:
  std::vector<ExpertLoad> classes_;
};

void add_binomial(Histogram& histogram, double tokens, const Popularity& group) {
  constexpr double kMostPoints = 128;
  const LikelyCounts spread(tokens, group.chance);
  // A law too wide to list is as good as normal.
  const double stride = std::max(1.0, (spread.high - spread.low) / kMostPoints);
  const auto points = static_cast<std::size_t>((spread.high - spread.low) / stride) + 1;
  const auto count_at = [&](std::size_t point) { return spread.low + stride * as_double(point); };
  std::vector<double> weights(points, 1);
  for (std::size_t point = 0; point < points; ++point) {
    const double count = count_at(point);
    if (stride > 1) {
      weights[point] = std::exp(-std::pow((count - spread.mean) / spread.deviation, 2) / 2);
    } else if (point > 0) {
      weights[point] = weights[point - 1] * (tokens - count + 1) / count * group.chance / (1 - group.chance);
    }
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::size_t point = 0; point < points; ++point) {
    histogram.add(group.experts * weights[point] / total, count_at(point));
  }
}

std::vector<ExpertLoad> random_loads(const Moe& moe) {
  const double tokens = as_double(moe.tokens);
  const std::vector<Popularity> groups = popularities(moe);
  double low = tokens;
  double high = 0;
  for (const Popularity& group : groups) {
    const LikelyCounts spread(tokens, group.chance);
    low = std::min(low, spread.low);
    high = std::max(high, spread.high);
  }
  Histogram histogram(low, high);
  for (const Popularity& group : groups) add_binomial(histogram, tokens, group);
  return std::move(histogram).classes();
}

std::vector<ExpertLoad> balanced_loads(const Moe& moe) {
  const double pairs = product(moe.tokens, moe.top_k);
  const double extra = std::fmod(pairs, as_double(moe.experts));
  const double each = (pairs - extra) / as_double(moe.experts);
  return {{as_double(moe.experts) - extra, each}, {extra, each + 1}};
}

// Blom's rule for the largest of so many normal draws.
double largest_of(double draws) {
  const auto short_of_largest = [&](double z) {
    return 0.625 / (draws + 0.25) - std::erfc(z / std::numbers::sqrt2) / 2;
  };
  return draws > 1 ? find_root(short_of_largest, 0, 8) : 0;
}

// The chance of each copy, the largest first. Each spare place goes to the expert whose copies are busiest.
std::vector<double> copies_of(const Moe& moe, Count places) {
  std::priority_queue<std::pair<double, Count>> experts;
  for (const Popularity& group : popularities(moe)) {
    for (Count expert = 0; as_double(expert) < group.experts; ++expert) experts.emplace(group.chance, 1);
  }
  for (Count spare = places - moe.experts; spare > 0; --spare) {
    const auto [chance, copies] = experts.top();
    experts.pop();
    experts.emplace(chance * as_double(copies) / as_double(copies + 1), copies + 1);
  }
  std::vector<double> chances;
  for (; !experts.empty(); experts.pop())
    chances.insert(chances.end(), static_cast<std::size_t>(experts.top().second), experts.top().first);
  return chances;
}

// Each copy goes to the least loaded device that has a place left.
std::vector<double> device_loads(const Moe& moe, Count held) {
  using Device = std::pair<double, Count>;
  std::priority_queue<Device, std::vector<Device>, std::greater<>> open(
      {}, std::vector<Device>(static_cast<std::size_t>(moe.ep)));
  std::vector<double> loads;
  for (const double chance : copies_of(moe, held * moe.ep)) {
    const auto [load, taken] = open.top();
    open.pop();
    if (taken + 1 < held) {
      open.emplace(load + chance, taken + 1);
    } else {
      loads.push_back(load + chance);
    }
  }
  for (; !open.empty(); open.pop()) loads.push_back(open.top().first);
  return loads;
}

}  // namespace

std::vector<ExpertLoad> expert_loads(const Moe& moe) {
  std::vector<ExpertLoad> loads = moe.routing == Routing::balanced ? balanced_loads(moe) : random_loads(moe);
  std::erase_if(loads, [](const ExpertLoad& load) { return load.tokens == 0 || load.experts <= 0; });
  // Takes this device's share, and puts back what the tails of the laws held.
  double pairs = 0;
  for (const ExpertLoad& load : loads) pairs += load.experts * load.tokens;
  for (ExpertLoad& load : loads) load.experts *= product(moe.tokens, moe.top_k) / pairs / as_double(moe.ep);
  return loads;
}

Count busiest_pairs(const Moe& moe) {
  const double tokens = as_double(moe.tokens);
  const double devices = as_double(moe.ep);
  const double mean = tokens * as_double(moe.top_k) / devices;
  if (moe.routing == Routing::balanced || moe.ep == 1) return static_cast<Count>(std::ceil(mean));

  // A token's experts are drawn without replacement.
  const double others = as_double(moe.experts - 1);
  const double deviation = std::sqrt(mean * (1 - 1 / devices) * as_double(moe.experts - moe.top_k) / others);
  const double unlucky = mean + deviation * largest_of(devices);
  // One device has the most popular expert, and an average draw of the rest.
  const double hottest = popularities(moe).front().chance;
  const Count held = moe.experts / moe.ep;
  const double popular = tokens * (hottest + (as_double(moe.top_k) - hottest) * as_double(held - 1) / others);
  return std::min<Count>(std::llround(std::max({unlucky, popular, std::ceil(mean)})),
                         moe.tokens * std::min(held, moe.top_k));
}

Count busiest_balanced_pairs(const Moe& moe, Count held) {
  const std::vector<double> loads = device_loads(moe, held);
  const double mean = as_double(moe.tokens) * std::ranges::max(loads);
  if (moe.routing == Routing::balanced) return to_count(mean);
  // Any device whose mean is within a deviation of the largest may turn out busiest.
  const double deviation =
      std::sqrt(mean * (1 - 1 / as_double(moe.ep)) * (1 - as_double(moe.top_k) / as_double(moe.experts)));
  const auto rivals = std::ranges::count_if(
      loads, [&](double load) { return as_double(moe.tokens) * load >= mean - deviation; });
  return std::min(to_count(mean + deviation * largest_of(as_double(rivals))),
                  moe.tokens * std::min(held, moe.top_k));
}

double active_experts(const Moe& moe) {
  if (moe.routing == Routing::balanced) {
    return std::min(product(moe.tokens, moe.top_k), as_double(moe.experts)) / as_double(moe.ep);
  }
  double active = 0;
  for (const Popularity& group : popularities(moe)) {
    active += group.experts * (1 - std::pow(1 - group.chance, as_double(moe.tokens)));
  }
  return active / as_double(moe.ep);
}

}  // namespace tilesim
