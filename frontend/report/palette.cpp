#include "frontend/report/palette.hpp"

#include <algorithm>
#include <array>

namespace tilesim::report {

std::string Palette::paint(const std::string& resource) {
  for (const auto& [name, fixed] : {std::pair{"matrix", kVermilion},
                                    {"vector", kAmber},
                                    {"sfu", "#f7f08a"},
                                    {"hbm", kNavy},
                                    {"l2", kBlue},
                                    {"smem", kSky},
                                    {"registers", "#44aa99"},
                                    {"link", "#661133"},
                                    {"port", "#117733"},
                                    {"in_flight", "#cc79a7"},
                                    {"power", "#999933"},
                                    {"mesh", "#5e3c99"},
                                    {"dies", "#8c510a"},
                                    {"in_memory", "#00d0b0"},
                                    {"latency", kGrey},
                                    {"requests", "#eceef1"},
                                    {"unknown", "#6b6b6b"},
                                    {"launch", "url(#stripes)"},
                                    {"pipeline", "url(#dots)"}}) {
    if (resource == name) return fixed;
  }
  constexpr std::array kSpare{"#2f5d50", "#b9a5f5", "#111111"};
  const auto index =
      static_cast<std::size_t>(std::ranges::find(added_levels_, resource) - added_levels_.begin());
  if (index == added_levels_.size()) added_levels_.push_back(resource);
  return kSpare[index % kSpare.size()];
}

Markup legend_entry(std::string_view paint, const Markup& name) {
  const Markup square = element("rect", {{"width", 12}, {"height", 12}, {"fill", paint}}, {});
  return element("span", styled("svg", "swatch", square) + name);
}

}  // namespace tilesim::report
