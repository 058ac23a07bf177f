#include "frontend/report/palette.hpp"

#include <algorithm>
#include <array>
#include <tuple>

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
                                    {"in_flight", "url(#pink)"},
                                    {"power", "#6a2fd6"},
                                    {"mesh", "url(#violet)"},
                                    {"dies", "url(#brown)"},
                                    {"in_memory", "url(#green)"},
                                    {"latency", kGrey},
                                    {"requests", "#eceef1"},
                                    {"stragglers", "url(#slate)"},
                                    {"unknown", "#6b6b6b"},
                                    {"launch", "url(#stripes)"},
                                    {"pipeline", "url(#dots)"}}) {
    if (resource == name) return fixed;
  }
  constexpr std::array kSpare{"#88bb77", "#884488", "#111111"};
  const auto index =
      static_cast<std::size_t>(std::ranges::find(added_levels_, resource) - added_levels_.begin());
  if (index == added_levels_.size()) added_levels_.push_back(resource);
  return kSpare[index % kSpare.size()];
}

Markup pattern_definitions() {
  Markup patterns =
      Markup::verbatim(R"svg(<pattern id="dots" width="4" height="4" patternUnits="userSpaceOnUse">
<rect width="4" height="4" fill="#eee"/><circle cx="2" cy="2" r="1" fill="#222"/></pattern>)svg");
  for (const auto& [id, ground, ink, angle] : {std::tuple{"stripes", "#fff", "#444", "rotate(45)"},
                                               {"pink", "#f6d5e7", "#b8457f", "rotate(-45)"},
                                               {"violet", "#d9ccf2", "#5e3c99", "rotate(90)"},
                                               {"brown", "#f0d9b5", "#8c510a", "rotate(0)"},
                                               {"slate", "#fff", "#8a97a8", "rotate(90)"},
                                               {"green", "#00d0b0", "#06463c", "rotate(45)"}}) {
    const auto band = [](double width, const char* paint) {
      return element("rect", {{"width", width}, {"height", 5}, {"fill", paint}}, {});
    };
    patterns += element("pattern",
                        {{"id", id},
                         {"width", 5},
                         {"height", 5},
                         {"patternUnits", "userSpaceOnUse"},
                         {"patternTransform", angle}},
                        band(5, ground) + band(2.5, ink));
  }
  return element("svg", {{"class", "patterns"}, {"aria-hidden", "true"}}, element("defs", patterns));
}

Markup legend_entry(std::string_view paint, const Markup& name) {
  const Markup square = element("rect", {{"width", 12}, {"height", 12}, {"fill", paint}}, {});
  return element("span", styled("svg", "swatch", square) + name);
}

}  // namespace tilesim::report
