#include "frontend/report/canvas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tilesim::report {
namespace {

bool continues_letter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

double byte_width(char byte) {
  const auto among = [&](std::string_view letters) { return letters.find(byte) != std::string_view::npos; };
  if (continues_letter(byte)) return 0;
  if (among(" .,:;ijl/")) return 4.2;
  if (among("frt_")) return 6;
  if (among("mwMW%@") || static_cast<unsigned char>(byte) > 'z') return 12;
  return byte >= 'a' || among("0123456789") ? 7.7 : 10;
}

// It does unless the box lies to one side of it.
bool crosses(Point from, Point to, const Box& box) {
  if (!box.overlaps(
          {std::min(from.x, to.x), std::min(from.y, to.y), std::max(from.x, to.x), std::max(from.y, to.y)}))
    return false;
  const double dx = to.x - from.x;
  const double dy = to.y - from.y;
  const double offset = dx * (box.top + box.bottom - 2 * from.y) - dy * (box.left + box.right - 2 * from.x);
  return std::abs(offset) < std::abs(dx) * box.height() + std::abs(dy) * box.width();
}

}  // namespace

bool Box::overlaps(const Box& other) const {
  return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
}

Point Box::nearest(Point point) const {
  return {std::clamp(point.x, left, right), std::clamp(point.y, top, bottom)};
}

double text_width(std::string_view text) {
  double width = 0;
  for (const char byte : text) width += byte_width(byte);
  return width;
}

std::string shortened(std::string text, double room) {
  if (text_width(text) <= room) return text;
  std::size_t kept = 0;
  for (double width = text_width("…"); kept < text.size(); ++kept) {
    width += byte_width(text[kept]);
    if (width > room) break;
  }
  text.resize(kept);
  return text + "…";
}

Markup svg_text(Point at, std::string_view text, std::string_view anchor, std::string_view style) {
  return element("text", {{"class", style}, {"x", at.x}, {"y", at.y}, {"text-anchor", anchor}}, text);
}

Markup svg_rect(const Box& box, std::string_view paint, std::string_view tip) {
  return element(
      "rect",
      {{"x", box.left}, {"y", box.top}, {"width", box.width()}, {"height", box.height()}, {"fill", paint}},
      tip.empty() ? Markup() : element("title", tip));
}

Markup svg_path(const std::vector<Point>& points, Attributes attributes) {
  std::string steps;
  for (const Point& point : points)
    steps += fmt::format("{}{:.1f} {:.1f}", steps.empty() ? 'M' : 'L', point.x, point.y);
  attributes.push_back({"d", steps});
  return element("path", attributes, {});
}

Markup svg_picture(double width, double height, std::string_view description, const Markup& content) {
  return element("svg",
                 {{"class", "plot"},
                  {"viewBox", fmt::format("0 0 {} {}", width, height)},
                  {"role", "img"},
                  {"aria-label", description}},
                 content);
}

void LabelPlacer::add_mark(Point at, double radius) {
  taken_.push_back({at.x - radius, at.y - radius, at.x + radius, at.y + radius});
}

void LabelPlacer::add_line(Point from, Point to) { lines_.emplace_back(from, to); }

bool LabelPlacer::is_free(const Box& box) const {
  return box.left >= frame_.left && box.top >= frame_.top && box.right <= frame_.right &&
         box.bottom <= frame_.bottom &&
         std::ranges::none_of(taken_, [&](const Box& other) { return box.overlaps(other); });
}

std::optional<Box> LabelPlacer::place(Point anchor, double width, bool may_cover, double reach) {
  constexpr double kHeight = 16;
  constexpr int kDirections = 16;
  // Each is worth this many pixels of distance.
  constexpr double kOnLine = 30;
  constexpr double kLeaderThroughLabel = 45;
  constexpr double kLeaderThroughMark = 25;
  const Box centred{anchor.x - width / 2, anchor.y - kHeight / 2, anchor.x + width / 2,
                    anchor.y + kHeight / 2};
  if (may_cover && is_free(centred)) return taken_.emplace_back(centred);
  std::optional<Box> best;
  double least = HUGE_VAL;
  for (int distance = 10; distance < least && distance < reach; distance += 6 + distance / 8) {
    for (int direction = 0; direction < kDirections; ++direction) {
      const double angle = 2 * std::numbers::pi * direction / kDirections;
      const double dx = std::cos(angle);
      const double dy = std::sin(angle);
      const double left = anchor.x + distance * dx + width / 2 * (std::clamp(3 * dx, -1.0, 1.0) - 1);
      const double top = anchor.y + distance * dy + kHeight / 2 * (dy - 1);
      const Box box{left, top, left + width, top + kHeight};
      if (!is_free(box)) continue;
      double cost = distance;
      const Point end = box.nearest(anchor);
      for (const Box& other : taken_) {
        // A leader that passes through another mark would seem to name that one.
        const Point inside = other.nearest(anchor);
        const bool own = inside.x == anchor.x && inside.y == anchor.y;
        if (!own && crosses(anchor, end, other))
          cost += other.height() > kHeight - 1 ? kLeaderThroughLabel : kLeaderThroughMark;
      }
      if (cost >= least) continue;
      for (const auto& [from, to] : lines_) cost += crosses(from, to, box) ? kOnLine : 0;
      if (cost >= least) continue;
      least = cost;
      best = box;
    }
  }
  if (!best) return best;
  taken_.push_back(*best);
  add_line(anchor, best->nearest(anchor));
  return best;
}

}  // namespace tilesim::report
