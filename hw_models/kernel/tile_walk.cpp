#include "hw_models/kernel/tile_walk.hpp"

#include <cmath>

namespace tilesim {
namespace {

Count rounded_down(double count) { return static_cast<Count>(count + 1e-6); }
Count nearest_count(double count) { return std::max<Count>(1, std::llround(count)); }

Count rows_before(const Raster& raster, Count slice) { return rounded_down(raster.rows * as_double(slice)); }

// The geometric mean of an operand's reuse distances, by bytes.
Bytes typical_distance(const Operand& operand) {
  double logarithm = 0;
  for (const Reread& reread : operand.rereads) {
    if (reread.bytes > Bytes{})
      logarithm += reread.bytes.value * std::log(std::max(reread.distance.value, 1.0));
  }
  return {std::exp(logarithm / (operand.fetched() - operand.footprint).value)};
}

}  // namespace

GridCells::GridCells(const Kernel& kernel)
    : raster_(kernel.raster),
      tiles_a_block_(product(rows_before(raster_, raster_.slices), raster_.cols) / kernel.grid.blocks()) {}

GridCell GridCells::of(Count block) const {
  const Raster& raster = raster_;
  if (raster.slices == 0) return {block};
  // The first block in each tile stands for all the loads of that tile.
  const Count place = rounded_down(as_double(block) * tiles_a_block_);
  const bool surplus = block > 0 && place == rounded_down(as_double(block - 1) * tiles_a_block_);
  const Count slice =
      std::min(raster.slices - 1, rounded_down((as_double(place / raster.cols + 1) - 1e-3) / raster.rows));
  const Count first_row = rows_before(raster, slice);
  const Count inside = std::max<Count>(0, place - first_row * raster.cols);
  const Count top = inside / (raster.band * raster.cols) * raster.band;
  const Count height = std::clamp<Count>(rows_before(raster, slice + 1) - first_row - top, 1, raster.band);
  const Count in_band = inside - top * raster.cols;
  return {block, slice, top + in_band % height, in_band / height, surplus};
}

TileWalk::TileWalk(const Kernel& kernel, const Operand& operand)
    : panel_(operand.panel != Panel::block && kernel.raster.slices == 0 ? Panel::declared : operand.panel),
      raster_(kernel.raster),
      multicast_(operand.multicast) {
  if (panel_ == Panel::block) panels_ = to_count(kernel.grid.blocks());
  if (panel_ == Panel::row) panels_ = rows_before(raster_, raster_.slices) * multicast_;
  if (panel_ == Panel::column) panels_ = raster_.slices * raster_.cols * multicast_;
  const double visits = kernel.runs(operand.part);
  const Bytes footprint = operand.footprint ? min(operand.footprint, operand.requested) : operand.requested;
  pieces_ = nearest_count(footprint / operand.requested * visits / as_double(panels_));
  if (panel_ != Panel::declared && !operand.slide)
    pieces_ = std::min(
        pieces_,
        nearest_count(std::ranges::max(kernel.grid.classes, {}, &BlockClass::iterations).iterations));
  slide_ = operand.slide / footprint * product(panels_ / multicast_, pieces_);
  if (panel_ != Panel::declared) return;

  window_ = as_double(pieces_);
  if (operand.footprint && operand.fetched() > operand.footprint) {
    Bytes all;
    for (const Operand& other : kernel.operands) all += other.fetched();
    const double share = typical_distance(operand) / footprint * (operand.fetched() / all);
    window_ /= std::clamp(std::round(1 / share), 1.0, window_);
    passes_ = operand.fetched() / operand.footprint;
  }
  fetches_a_visit_ = as_double(pieces_) * passes_ / visits;
}

Count TileWalk::next(const GridCell& cell, Count iteration) {
  if (panel_ == Panel::declared) return next_declared();
  Count panel = cell.block;
  if (panel_ == Panel::row)
    panel = (rows_before(raster_, cell.slice) + cell.row) * multicast_ + cell.col % multicast_;
  if (panel_ == Panel::column)
    panel = (cell.slice * raster_.cols + cell.col) * multicast_ + cell.row % multicast_;
  return panel % panels_ * pieces_ + (rounded_down(slide_ * as_double(cell.row)) + iteration) % pieces_;
}

Count TileWalk::next_declared() {
  const double fetch = as_double(visits_++) * fetches_a_visit_;
  const double start = as_double(rounded_down(fetch / (window_ * passes_))) * window_;
  return rounded_down(start + std::fmod(std::max(0.0, fetch - start * passes_) + 1e-7, window_)) % pieces_;
}

}  // namespace tilesim
