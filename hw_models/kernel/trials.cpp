#include "hw_models/kernel/trials.hpp"

namespace tilesim {

Seconds price_of(const KernelTraffic& traffic, const Hardware& hardware) {
  const auto levels = hardware.shared_levels();
  Joules energy;
  for (const Traffic& part : traffic.parts) {
    for (std::size_t i = 0; i < levels.size(); ++i)
      energy += (part.reads[i] + part.writes[i]) * levels[i].energy;
  }
  return price_of(energy, hardware);
}

KernelTrial::KernelTrial(const Kernel& kernel, const Residency& residency, const Device& device)
    : kernel_(kernel),
      device_(device),
      slots_(slots_of(kernel, device.hardware)),
      traffic_(trace_traffic(kernel, residency, slots_.all())),
      price_(price_of(traffic_, device.hardware)) {}

Seconds KernelTrial::estimate_with(Count resident, Seconds limit) const {
  return tilesim::estimate(kernel_, traffic_, {slots_.cores, resident}, device_, limit - price_) + price_;
}

Seconds KernelTrial::run() const {
  const BlockCost cost = cost_block(kernel_, traffic_, slots_, device_, device_.hardware.clock);
  const double overhead = kernel_.grid.classes.size() > 1 ? block_overhead(cost) : 0;
  return run_kernel(fold_dispatch(kernel_.grid, slots_, overhead), cost);
}

template <class TimeOf>
Seconds Trial::add_up(Seconds limit, const TimeOf& time_of) const {
  Seconds total = launch_cost(device_, LaunchMode::graph) * as_double(kernels_.size());
  total += time_of(first_, limit - total);
  if (kernels_.size() == 1 || total == kNever) return total;
  Residency later = residency_;
  for (std::size_t i = 1; i < kernels_.size() && total < kNever; ++i) {
    record_kernel(kernels_[i - 1], later);
    total += time_of(KernelTrial(kernels_[i], later, device_), limit - total);
  }
  return total;
}

Seconds Trial::estimate(Seconds limit) const {
  return add_up(limit, [](const KernelTrial& kernel, Seconds left) { return kernel.estimate(left); });
}

Seconds Trial::simulate() const {
  return add_up(kNever, [](const KernelTrial& kernel, Seconds /*left*/) { return kernel.simulate(); });
}

}  // namespace tilesim
