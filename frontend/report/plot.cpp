#include "frontend/report/plot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace tilesim::report {

Markup svg_mark(Point at, Shape shape, std::string_view paint, std::string_view tip) {
  const Markup title = tip.empty() ? Markup() : element("title", tip);
  if (shape == Shape::diamond) {
    const std::string steps = fmt::format("M{:.1f} {:.1f}l6 6l-6 6l-6 -6z", at.x, at.y - 6);
    return element("path", {{"d", steps}, {"fill", paint}, {"stroke", "#1b1f24"}}, title);
  }
  const bool ring = shape == Shape::ring;
  return element("circle",
                 {{"cx", at.x},
                  {"cy", at.y},
                  {"r", 5},
                  {"fill", ring ? "none" : paint},
                  {"stroke", ring ? paint : "#fff"},
                  {"stroke-width", ring ? 2.0 : 1.0}},
                 title);
}

Markup mark_entry(Shape shape, std::string_view paint, std::string_view name) {
  return element("span", styled("svg", "swatch", svg_mark({6, 6}, shape, paint)) + name);
}

Markup time_axis(Point origin, double right, double end_us) {
  const auto [left, top] = origin;
  const AxisUnit unit = time_unit(end_us);
  const Scale scale = Scale::linear({end_us / unit.size});
  Markup drawn = svg_path({origin, {right, top}}, {{"class", "rule"}});
  for (const double tick : scale.ticks((right - left) / 50)) {
    const double x = std::lerp(left, right, scale.place(tick));
    drawn += svg_path({{x, top}, {x, top + 4}}, {{"class", "rule"}}) +
             svg_text({x, top + 17}, tick_text(tick), "middle", "tick");
  }
  return drawn + svg_text({(left + right) / 2, top + 34}, "Time, " + unit.symbol, "middle");
}

Plot::Plot(double width, double height, Axis x, Axis y)
    : size_{width, height},
      x_(std::move(x)),
      y_(std::move(y)),
      frame_{62, 10, width - 16, height - 42},
      placer_(frame_) {}

Point Plot::pixel(Point value) const {
  return {frame_.left + frame_.width() * x_.scale.place(value.x),
          frame_.bottom - frame_.height() * y_.scale.place(value.y)};
}

std::vector<Point> Plot::pixels(const std::vector<Point>& values) const {
  std::vector<Point> points = values;
  for (Point& point : points) point = pixel(point);
  return points;
}

void Plot::line(const std::vector<Point>& points, std::string_view paint, double thickness,
                std::string_view dashes) {
  const std::vector<Point> path = pixels(points);
  for (std::size_t index = 1; index < path.size(); ++index) placer_.add_line(path[index - 1], path[index]);
  shapes_ += svg_path(
      path, {{"fill", "none"}, {"stroke", paint}, {"stroke-width", thickness}, {"stroke-dasharray", dashes}});
}

void Plot::area(const std::vector<Point>& outline, std::string_view paint) {
  shapes_ += svg_path(pixels(outline), {{"fill", paint}});
}

void Plot::mark(Point at, Shape shape, std::string_view paint, std::string_view tip) {
  placer_.add_mark(pixel(at), 6);
  shapes_ += svg_mark(pixel(at), shape, paint, tip);
}

void Plot::cloud(const std::vector<Point>& points, std::string_view paint) {
  constexpr std::size_t kCell = 2;
  constexpr std::size_t kFew = 150;
  const std::size_t columns = static_cast<std::size_t>(size_.x) / kCell + 1;
  std::vector<int> counts(columns * (static_cast<std::size_t>(size_.y) / kCell + 1));
  for (const Point& at : pixels(points))
    ++counts[std::lround(at.y / kCell) * columns + std::lround(at.x / kCell)];
  const bool few = points.size() <= kFew;
  for (std::size_t index = 0; few && index < points.size(); ++index)
    placer_.add_mark(pixel(points[index]), 2);
  std::array<std::string, 3> shades;
  for (std::size_t cell = 0; cell < counts.size(); ++cell) {
    if (counts[cell] == 0) continue;
    const std::size_t shade = few || counts[cell] > 8 ? 2 : counts[cell] > 2 ? 1 : 0;
    shades[shade] += fmt::format("M{} {}h0", cell % columns * kCell, cell / columns * kCell);
  }
  for (std::size_t shade = 0; shade < shades.size(); ++shade) {
    if (shades[shade].empty()) continue;
    shapes_ += element("path",
                       {{"class", "cloud"},
                        {"stroke", paint},
                        {"stroke-width", few ? 6 : 2.6},
                        {"opacity", 0.4 + 0.25 * shade},
                        {"d", shades[shade]}},
                       {});
  }
}

void Plot::label(Point at, std::string text) {
  labels_.push_back({pixel(at), shortened(std::move(text), frame_.width() * 0.6)});
}

void Plot::minor_label(Point at, std::string text) {
  label(at, std::move(text));
  labels_.back().minor = true;
}

void Plot::line_label(Point at, std::string text) {
  label(at, std::move(text));
  labels_.back().on_line = true;
}

Markup Plot::axes() const {
  Markup drawn;
  for (const double tick : x_.scale.ticks(frame_.width() / 50)) {
    const double x = pixel({tick, y_.scale.low}).x;
    drawn += svg_path({{x, frame_.top}, {x, frame_.bottom}}, {{"class", "grid"}}) +
             svg_text({x, frame_.bottom + 16}, tick_text(tick), "middle", "tick");
  }
  for (const double tick : y_.scale.ticks(frame_.height() / 30)) {
    const double y = pixel({x_.scale.low, tick}).y;
    drawn += svg_path({{frame_.left, y}, {frame_.right, y}}, {{"class", "grid"}}) +
             svg_text({frame_.left - 5, y + 4}, tick_text(tick), "end", "tick");
  }
  drawn += svg_path({{frame_.left, frame_.top}, {frame_.left, frame_.bottom}, {frame_.right, frame_.bottom}},
                    {{"class", "rule"}});
  drawn += svg_text({frame_.left + frame_.width() / 2, size_.y - 6}, x_.title, "middle");
  return drawn + element("g", {{"transform", "rotate(-90)"}},
                         svg_text({-frame_.top - frame_.height() / 2, 12}, y_.title, "middle"));
}

Markup Plot::markup(std::string_view description) const {
  constexpr double kBeside = 20;
  LabelPlacer placer = placer_;
  Markup leaders;
  Markup texts;
  for (const auto& [anchor, text, on_line, minor] : labels_) {
    const std::optional<Box> box =
        placer.place(anchor, text_width(text) + 2, on_line, minor ? kBeside : frame_.width());
    if (!box) continue;
    const Point end = box->nearest(anchor);
    leaders += svg_path({anchor, end}, {{"class", "leader"}});
    // The text may be narrower than its box, so it keeps to the side of its leader.
    const double y = box->bottom - 4;
    texts += end.x == box->left    ? svg_text({end.x + 1, y}, text, "start", "label")
             : end.x == box->right ? svg_text({end.x - 1, y}, text, "end", "label")
                                   : svg_text({box->left + box->width() / 2, y}, text, "middle", "label");
  }
  return svg_picture(size_.x, size_.y, description, axes() + leaders + shapes_ + texts);
}

}  // namespace tilesim::report
