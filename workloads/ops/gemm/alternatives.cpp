#include "workloads/ops/gemm/alternatives.hpp"

#include "hw_models/kernel/trials.hpp"
#include "workloads/ops/gemm/gemm_menu.hpp"
#include "workloads/ops/gemm/time_floor.hpp"

namespace tilesim {
namespace {

Alternative try_out(const Mapping& mapping, const GemmKernel& gemm, Residency residency,
                    const Device& device) {
  Alternative tried{mapping};
  for (const Kernel& kernel : gemm.declare(mapping)) {
    const KernelTrial trial(kernel, residency, device);
    if (!tried.time) {
      tried.waves = kernel.grid.blocks() / trial.slots().all();
      tried.occupancy = occupancy_of(kernel, device.hardware);
    }
    tried.time += trial.run() + launch_cost(device, LaunchMode::graph);
    for (const Traffic& part : trial.traffic().parts)
      tried.requested += part.reads.front() + part.writes.front();
    record_kernel(kernel, residency);
  }
  return tried;
}

}  // namespace

std::vector<Alternative> alternatives_to(const Mapping& chosen, const GemmKernel& gemm,
                                         const Residency& residency, const Device& device) {
  constexpr std::size_t kTried = 64;
  constexpr std::size_t kKept = 6;
  const TimeFloor floor(gemm, residency, device);
  std::vector<Alternative> tried;
  for (const auto& [mapping, outline] : GemmMenu(gemm, {}).all())
    tried.push_back({mapping, floor.pipelined(outline)});
  std::ranges::stable_sort(tried, {}, &Alternative::time);
  tried.resize(std::min(tried.size(), kTried));
  for (Alternative& other : tried) other = try_out(other.mapping, gemm, residency, device);
  std::ranges::stable_sort(tried, {}, &Alternative::time);

  std::vector<Alternative> kept{try_out(chosen, gemm, residency, device)};
  for (const Alternative& other : tried) {
    const auto same_tile = [&](const Alternative& known) {
      return known.mapping.tile_m == other.mapping.tile_m && known.mapping.tile_n == other.mapping.tile_n;
    };
    if (kept.size() < kKept && std::ranges::none_of(kept, same_tile)) kept.push_back(other);
  }
  std::ranges::stable_sort(kept, {}, &Alternative::time);
  return kept;
}

}  // namespace tilesim
