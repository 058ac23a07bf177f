// Colours, after Okabe and Ito, and Paul Tol: they differ in lightness too, and no red stands against a
// green.
#pragma once

#include "frontend/report/markup.hpp"

namespace tilesim::report {

constexpr const char* kInk = "#1b1f24";
constexpr const char* kNavy = "#0b3c85";
constexpr const char* kBlue = "#3f8fd2";
constexpr const char* kSky = "#9ed0f0";
constexpr const char* kVermilion = "#d55e00";
constexpr const char* kAmber = "#f2b134";
constexpr const char* kGrey = "#c9cdd2";

// Arithmetic is warm, memory is cool, and waiting is grey or patterned. A name keeps its paint all over a
// page.
class Palette {
 public:
  std::string paint(const std::string& resource);

 private:
  std::vector<std::string> added_levels_;
};

// What the paints that are patterns refer to. The rarer waits have them, since colours alone run out.
Markup pattern_definitions();

// One entry of a "legend".
Markup legend_entry(std::string_view paint, const Markup& name);

}  // namespace tilesim::report
