// Values on a grid of three sizes, each found when it is first needed, and weights that interpolate them.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "support/units.hpp"

namespace tilesim::serving {

class GridAxis {
 public:
  // From `first`, by the factor, until `last` is reached.
  static GridAxis geometric(Count first, Count last, Count factor) {
    GridAxis axis;
    axis.points_ = {as_double(first)};
    while (axis.points_.back() < as_double(last))
      axis.points_.push_back(std::max(axis.points_.back(), 1.0) * as_double(factor));
    return axis;
  }

  // The powers of two, and the points half way between them.
  static GridAxis half_octaves(Count last) {
    GridAxis axis;
    axis.points_ = {1, 2};
    for (Count power = 2; power < last; power *= 2)
      axis.points_.insert(axis.points_.end(), {1.5 * as_double(power), 2 * as_double(power)});
    return axis;
  }

  // Tiles make stairs in a product's rows, so each stretch between two multiples of a tile has both its ends.
  static GridAxis stairs(Count last) {
    constexpr Count kLeastTile = 8;
    constexpr Count kUsualTile = 128;
    GridAxis axis;
    Count end = 0;
    while (end < kLeastTile) axis.points_.push_back(as_double(++end));
    for (Count width = kLeastTile; end < last; end += width) {
      if (end >= (width < kUsualTile ? 16 : 32) * width) width *= 2;
      axis.points_.insert(axis.points_.end(), {as_double(end + 1), as_double(end + width)});
    }
    return axis;
  }

  std::size_t size() const { return points_.size(); }
  double operator[](std::size_t index) const { return points_[index]; }

  // The point at or below a value, and the weight of the next one.
  std::pair<std::size_t, double> locate(double value) {
    if (value <= points_.front()) return {0, 0};
    if (value >= points_.back()) return {size() - 1, 0};
    if (value < points_[cell_] || value >= points_[cell_ + 1])
      cell_ = static_cast<std::size_t>(std::ranges::upper_bound(points_, value) - points_.begin()) - 1;
    return {cell_, (value - points_[cell_]) / (points_[cell_ + 1] - points_[cell_])};
  }

 private:
  std::vector<double> points_;
  std::size_t cell_ = 0;  // of the last value, which the next is usually near
};

template <class Value>
class ShapeGrid {
 public:
  using Sizes = std::array<double, 3>;

  explicit ShapeGrid(std::array<GridAxis, 3> axes)
      : axes_(std::move(axes)), values_(axes_[0].size() * axes_[1].size() * axes_[2].size()) {}

  // Calls `use` with each corner that has any weight. `find` gives the value at a corner's sizes.
  template <class Find, class Use>
  void around(const Sizes& sizes, const Find& find, const Use& use) {
    const auto [x, x_next] = axes_[0].locate(sizes[0]);
    const auto [y, y_next] = axes_[1].locate(sizes[1]);
    const auto [z, z_next] = axes_[2].locate(sizes[2]);
    for (std::size_t i = 0; i <= (x_next > 0 ? 1U : 0U); ++i) {
      for (std::size_t j = 0; j <= (y_next > 0 ? 1U : 0U); ++j) {
        for (std::size_t k = 0; k <= (z_next > 0 ? 1U : 0U); ++k) {
          Value*& value = values_[((x + i) * axes_[1].size() + y + j) * axes_[2].size() + z + k];
          if (value == nullptr) value = &find(Sizes{axes_[0][x + i], axes_[1][y + j], axes_[2][z + k]});
          use(*value,
              (i > 0 ? x_next : 1 - x_next) * (j > 0 ? y_next : 1 - y_next) * (k > 0 ? z_next : 1 - z_next));
        }
      }
    }
  }

 private:
  std::array<GridAxis, 3> axes_;
  std::vector<Value*> values_;
};

}  // namespace tilesim::serving
