#include "hw_models/kernel/mesh.hpp"

#include <cmath>

namespace tilesim {

MeshShape MeshShape::of(const Hardware& hardware) {
  if (!hardware.mesh.link) return {};
  const Count columns = hardware.mesh.columns > 0
                            ? hardware.mesh.columns
                            : static_cast<Count>(std::ceil(std::sqrt(as_double(hardware.cores))));
  return {ceil_div(hardware.cores, columns), columns};
}

double MeshShape::mean_hops() const {
  const auto along = [](Count side) { return side > 0 ? (as_double(side) - 1 / as_double(side)) / 3 : 0; };
  return along(rows) + along(columns);
}

double MeshShape::busiest_share(Count cores) const {
  double most = 0;
  // A link carries the share of the slices that lie behind it, to the cores that lie ahead.
  for (Count behind = 1; behind < columns; ++behind) {
    const Count near = cores / columns * behind + std::min(cores % columns, behind);
    most = std::max({most, product(behind, cores - near) / product(rows, columns),
                     product(columns - behind, near) / product(rows, columns)});
  }
  const Count in_column = ceil_div(cores, columns);
  for (Count behind = 1; behind < rows; ++behind) {
    const Count near = std::min(in_column, behind);
    most = std::max({most, product(behind, in_column - near) / as_double(rows),
                     product(rows - behind, near) / as_double(rows)});
  }
  return most / as_double(cores);
}

std::size_t MeshShape::links() const { return static_cast<std::size_t>(2 * columns * (rows + 1)); }

void MeshShape::add_route(Count core, double load, sim::ResourceId first,
                          std::vector<sim::Usage>& usages) const {
  if (rows == 0) return;
  const auto add_line = [&](Count start, Count length, Count place, double each) {
    for (Count behind = 1; behind < length; ++behind) {
      const bool forwards = place >= behind;
      usages.push_back({first + static_cast<sim::ResourceId>(2 * (start + behind) + (forwards ? 1 : 0)),
                        load * each * as_double(forwards ? behind : length - behind)});
    }
  };
  add_line(0, columns, core % columns, 1 / product(rows, columns));
  add_line(columns + core % columns * rows, rows, core / columns, 1 / as_double(rows));
}

}  // namespace tilesim
