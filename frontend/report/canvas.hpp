// SVG in pixels: shapes, text, and room for labels.
#pragma once

#include <optional>

#include "frontend/report/markup.hpp"

namespace tilesim::report {

struct Point {
  double x = 0;
  double y = 0;
};

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
  bool overlaps(const Box& other) const;
  Point nearest(Point point) const;
};

// No font is embedded, so this allows for the widest of the usual ones.
double text_width(std::string_view text);
// With an ellipsis, if it is wider than `room`.
std::string shortened(std::string text, double room);

// `at` is on the baseline, and `anchor` is "start", "middle" or "end".
Markup svg_text(Point at, std::string_view text, std::string_view anchor, std::string_view style = "name");
Markup svg_rect(const Box& box, std::string_view paint, std::string_view tip = "");
Markup svg_path(const std::vector<Point>& points, Attributes attributes);
Markup svg_picture(double width, double height, std::string_view description, const Markup& content);

// Gives each label the nearest place that covers no other label or mark, and, if it can, no line.
class LabelPlacer {
 public:
  explicit LabelPlacer(const Box& frame) : frame_(frame) {}
  void add_mark(Point at, double radius);
  void add_line(Point from, Point to);
  // None if no place is free within `reach` pixels. A label that `may_cover` its anchor does so where there
  // is room.
  std::optional<Box> place(Point anchor, double width, bool may_cover, double reach);

 private:
  bool is_free(const Box& box) const;

  Box frame_;
  std::vector<Box> taken_;
  std::vector<std::pair<Point, Point>> lines_;
};

}  // namespace tilesim::report
