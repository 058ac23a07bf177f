#include "hw_models/machine/link_classes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace tilesim {

std::vector<LinkShares> link_classes(std::span<const Communication* const> collectives) {
  using Loads = std::vector<double>;  // of one link, by collective
  constexpr double kPrecision = 1e6;
  std::map<Count, Loads> links;
  for (std::size_t index = 0; index < collectives.size(); ++index) {
    const Communication& collective = *collectives[index];
    if (!collective.links) continue;
    for (const auto& [link, medium, busy] : *collective.links) {
      const double share = busy * collective.link_scales[medium] / collective.transfer;
      links.try_emplace(link, collectives.size()).first->second[index] =
          std::round(std::min(share, 1.0) * kPrecision) / kPrecision;
    }
  }
  std::set<Loads, std::greater<>> unlike;
  for (const auto& [link, loads] : links) unlike.insert(loads);

  std::vector<Loads> classes;
  for (const Loads& loads : unlike) {
    const auto covers = [&](const Loads& other) {
      return std::ranges::equal(other, loads, std::greater_equal{});
    };
    if (std::ranges::none_of(classes, covers)) classes.push_back(loads);
  }
  // Any classes beyond the machine's are merged, which can only slow their collectives.
  std::ranges::stable_sort(classes, std::greater{},
                           [](const Loads& loads) { return std::reduce(loads.begin(), loads.end()); });
  std::vector<LinkShares> shares(collectives.size());
  for (std::size_t kind = 0; kind < classes.size(); ++kind) {
    for (std::size_t index = 0; index < shares.size(); ++index) {
      double& share = shares[index][std::min(kind, kLinkClasses - 1)];
      share = std::max(share, classes[kind][index]);
    }
  }
  return shares;
}

}  // namespace tilesim
