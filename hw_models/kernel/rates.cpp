#include "hw_models/kernel/rates.hpp"

#include "hw_models/kernel/mesh.hpp"

namespace tilesim {
namespace {

template <Dimension D>
auto inverse(Quantity<D> rate) {
  return Quantity<Dimension{}>{1} / rate;
}

}  // namespace

Rates::Rates(const Kernel& kernel, const Device& device, Hertz clock) {
  const Hardware& hardware = device.hardware;
  const Profile& profile = device.profile;
  const FamilyProfile& family = profile.families[kernel.family];
  if (const FlopsPerCycle rate = hardware.product_rate(kernel.dtype))
    product_ = inverse(rate * clock * (family.matrix_share * kernel.speed));
  issue_ = 2 * inverse(hardware.vector_rate * clock * family.vector_share);
  special_ = inverse(hardware.sfu_rate * clock);
  smem_ = inverse(hardware.smem().bandwidth(clock));
  registers_ = inverse(hardware.registers().bandwidth(clock));
  port_ = inverse(hardware.core.port * clock * family.port_share);

  const auto levels = hardware.shared_levels();
  const std::size_t memory = hardware.caches();
  PerSharedLevel<Seconds> from_core{};
  for (std::size_t i = 0; i < levels.size(); ++i) {
    // What a kernel's pattern of accesses costs in main memory's banks says nothing of the link to a tier.
    const bool sram = levels[i].on_chip();
    const double share = sram          ? std::min(1.0, profile.cache_sustained * family.cache_share)
                         : i == memory ? std::min(1.0, profile.memory_sustained * family.memory_share)
                                       : profile.memory_sustained;
    read_[i] = inverse(levels[i].bandwidth(clock) * share * (i == 0 && sram ? kernel.request_share : 1));
    write_[i] = read_[i] * (sram ? family.store_cost : i == memory ? profile.memory_write_cost : 1);
    // A tier is reached from the last cache, not through main memory.
    from_core[i] = levels[i].latency(clock);
    const Seconds before = i == 0 ? Seconds{} : from_core[std::min(i, std::max<std::size_t>(memory, 1)) - 1];
    latency_[i] = std::max(from_core[i] - before, Seconds{});
  }
  // A request goes out over the mesh, and its data comes back.
  if (hardware.mesh.link)
    latency_[0] += hardware.mesh.hop * (2 * MeshShape::of(hardware).mean_hops()) / clock;
  if (hardware.dies.count > 1) cross_dies(hardware);
  in_flight_ = family.in_flight * (hardware.in_flight() / profile.reference_in_flight);
  exposed_ = family.vector_exposed;
  sfu_exposed_ = family.sfu_exposed;
  lockstep_loss_ = levels[memory].on_chip() ? 0 : family.lockstep_loss;
  blocking_ = profile.cache_blocking;
  // Where plain address bits pick the channel, rows that lie a large power of two apart crowd into a few.
  crowding_ = std::clamp(kernel.stride / profile.cache_interleave, 1.0, profile.cache_crowding);
  sequential_ = hardware.core.sequential;
  // Products on the vector unit share its one pipe with the rest of the loop.
  one_stream_ = sequential_ || (kernel.overlaps_vector && !hardware.on_matrix_unit(kernel.dtype));
  product_unit_ = hardware.on_matrix_unit(kernel.dtype) ? CoreLimit::matrix : CoreLimit::vector;
}

// The same bytes pass through the level and over the links, so the slower of the two sets the rate.
void Rates::cross_dies(const Hardware& hardware) {
  const Dies& dies = hardware.dies;
  const std::size_t level = hardware.level_across_dies();
  latency_[level] += dies.latency * dies.remote();
  if (!dies.bandwidth) return;
  const PerByte crossing = inverse(dies.bandwidth * as_double(dies.count)) * dies.remote();
  if (crossing > read_[level]) dies_limit_ = level;
  read_[level] = max(read_[level], crossing);
  write_[level] = max(write_[level], crossing);
}

CoreLimit Rates::fed(Seconds time, CoreLimit unit, const Compute& work) const {
  if (registers(work) > std::max(time, smem(work))) return CoreLimit::registers;
  return smem(work) > time ? CoreLimit::smem : unit;
}

CoreLimit Rates::matrix_limit(const Compute& work) const {
  return work.products ? fed(work.products * product_, product_unit_, work) : CoreLimit::matrix;
}

CoreLimit Rates::vector_limit(const Compute& work) const {
  const Seconds special = work.sfu * special_;
  const CoreLimit unit = special > issue(work) ? CoreLimit::sfu : CoreLimit::vector;
  return work.products ? unit : fed(std::max(special, issue(work)), unit, work);
}

}  // namespace tilesim
