#include "hw_models/kernel/trials.hpp"

namespace tilesim {
namespace {

template <class TimeOf>
Seconds time_launches(const Kernels& kernels, const Residency& residency, const Device& device, Seconds limit,
                      const TimeOf& time_of) {
  Seconds total = launch_cost(device, LaunchMode::graph) * as_double(kernels.size());
  total += time_of(kernels.front(), residency, limit - total);
  if (kernels.size() == 1 || total == kNever) return total;
  Residency later = residency;
  for (std::size_t i = 1; i < kernels.size() && total < kNever; ++i) {
    record_kernel(kernels[i - 1], later);
    total += time_of(kernels[i], later, limit - total);
  }
  return total;
}

}  // namespace

Seconds price_of(const KernelTraffic& traffic, const Hardware& hardware) {
  const auto levels = hardware.shared_levels();
  Joules energy;
  for (const Traffic& part : traffic.parts) {
    for (std::size_t i = 0; i < levels.size(); ++i)
      energy += (part.reads[i] + part.writes[i]) * levels[i].energy;
  }
  return price_of(energy, hardware);
}

Seconds estimate_kernel(const Kernel& kernel, const Residency& residency, const Device& device,
                        Seconds limit) {
  const BlockSlots slots = slots_of(kernel, device.hardware);
  const KernelTraffic traffic = trace_traffic(kernel, residency, slots.all());
  const Seconds price = price_of(traffic, device.hardware);
  return estimate(kernel, traffic, slots, device, limit - price) + price;
}

Seconds estimate_launches(const Kernels& kernels, const Residency& residency, const Device& device,
                          Seconds limit) {
  return time_launches(kernels, residency, device, limit,
                       [&](const Kernel& kernel, const Residency& caches, Seconds left) {
                         return estimate_kernel(kernel, caches, device, left);
                       });
}

Seconds simulate_kernel(const Kernel& kernel, const Residency& residency, const Device& device) {
  const PlannedKernel planned = place(kernel, residency, device);
  const BlockCost cost = cost_block(kernel, planned.traffic, device, device.hardware.clock);
  return run_kernel(planned, cost) + price_of(planned.traffic, device.hardware);
}

Seconds simulate_launches(const Kernels& kernels, const Residency& residency, const Device& device) {
  return time_launches(kernels, residency, device, kNever,
                       [&](const Kernel& kernel, const Residency& caches, Seconds) {
                         return simulate_kernel(kernel, caches, device);
                       });
}

}  // namespace tilesim
