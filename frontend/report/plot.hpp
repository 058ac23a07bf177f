// A chart on two axes: lines, areas, marks, clouds of points, and labels that keep clear of each other.
#pragma once

#include "frontend/report/canvas.hpp"
#include "frontend/report/scale.hpp"

namespace tilesim::report {

struct Axis {
  Scale scale;
  std::string title;  // with the unit
};

enum class Shape { disc, diamond, ring };
Markup svg_mark(Point at, Shape shape, std::string_view paint, std::string_view tip = "");
// A mark's entry in a "legend".
Markup mark_entry(Shape shape, std::string_view paint, std::string_view name);

// Under a picture that is not a Plot, from 0 at `origin` to `end_us` at `right`.
constexpr double kAxisHeight = 40;
Markup time_axis(Point origin, double right, double end_us);

// Points are in the axes' units.
class Plot {
 public:
  Plot(double width, double height, Axis x, Axis y);

  void line(const std::vector<Point>& points, std::string_view paint, double thickness = 2,
            std::string_view dashes = "none");
  void area(const std::vector<Point>& outline, std::string_view paint);
  void mark(Point at, Shape shape, std::string_view paint, std::string_view tip);
  // Points that fall together are drawn once, and darker, so the size is bounded however many there are.
  void cloud(const std::vector<Point>& points, std::string_view paint);
  // Labels are placed last, and in the order given.
  void label(Point at, std::string text);
  // The same, but only if there is room beside the point.
  void minor_label(Point at, std::string text);
  // The same as `label`, but written over the line that it names.
  void line_label(Point at, std::string text);

  Markup markup(std::string_view description) const;

 private:
  struct Label {
    Point anchor;
    std::string text;
    bool on_line = false;
    bool minor = false;
  };

  Point pixel(Point value) const;
  std::vector<Point> pixels(const std::vector<Point>& values) const;
  Markup axes() const;

  Point size_;
  Axis x_;
  Axis y_;
  Box frame_;
  LabelPlacer placer_;
  Markup shapes_;
  std::vector<Label> labels_;
};

}  // namespace tilesim::report
