#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// Narrower operands reuse the same multipliers, but their sums are as wide as ever. Wider ones take several
// passes.
JoulesPerFlop Hardware::product_energy(DType type) const {
  constexpr double kSums = 0.2;  // of a 16-bit product's energy
  if (!on_matrix_unit(type)) return vector_energy;
  if (bits_of(type) > 16) return matrix.energy / matrix.speed[type];
  return matrix.energy * (kSums + (1 - kSums) * as_double(bits_of(type)) / 16);
}

}  // namespace tilesim
