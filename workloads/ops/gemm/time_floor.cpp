#include "workloads/ops/gemm/time_floor.hpp"

#include "hw_models/kernel/trials.hpp"

namespace tilesim {

TimeFloor::TimeFloor(const GemmKernel& gemm, const Residency& residency, const Device& device)
    : TimeFloor(gemm.ideal(), gemm, residency, device) {}

TimeFloor::TimeFloor(const Kernel& ideal, const GemmKernel& gemm, const Residency& residency,
                     const Device& device)
    : gemm_(gemm),
      hardware_(device.hardware),
      rates_(ideal, device, hardware_.clock),
      memory_(hardware_.caches()) {
  const Hertz clock = hardware_.clock;
  const KernelTraffic traffic = trace_traffic(ideal, residency, 1);
  const Traffic& loop = traffic.parts[Part::loop];
  ideal_ = cost_unqueued(ideal, traffic, {1, 1}, device, clock);
  requested_ = loop.reads.front();
  missed_ = loop.reads[memory_];
  memory_time_ = rates_.shared(memory_, missed_, {});
  write_back_ = rates_.shared(memory_, {}, loop.writes[memory_]);
  closing_ = rates_.pipes({.vector = Flops{1}}).vector;
  near_latency_ = rates_.memory_latency({});
  far_latency_ = rates_.memory_latency(traffic.wait) - near_latency_;
  ideal_.idle_latency -= far_latency_;
  fixed_ = launch_cost(device, LaunchMode::graph) + price_of(traffic, hardware_);
  // With no cache, a reload goes wherever its tensor was placed.
  reloads_known_ = memory_ > 0 || residency.placed().empty();
  if (reloads_known_)
    reload_price_ = price_of(Bytes{1} * hardware_.shared_levels().front().energy, hardware_);

  round_trip_ = near_latency_ + device.profile.families[ideal.family].load_latency / clock;

  const FamilyProfile& rows = device.profile.families[Family::rows];
  reduction_ = launch_cost(device, LaunchMode::graph) + near_latency_ +
               (rows.kernel_latency + rows.load_latency + rows.step_latency + rows.block_latency +
                gemm.reduction_sync()) /
                   clock;
  if (memory_ == 0) return;
  const double share = std::min(1.0, device.profile.cache_sustained * rows.cache_share);
  partial_cost_ = 2 * reload_price_ + Bytes{1} / (hardware_.shared_levels().front().bandwidth(clock) * share);
}

Seconds TimeFloor::of(const SplitReduction& reduction) const {
  if (!reduction.partials) return round_trip_ * reduction.serial_loads;
  return reduction_ + partial_cost_ * reduction.partials.value;
}

TimeFloor::Loads TimeFloor::loads_of(const Outline& outline, Seconds write_back, double first_wave) const {
  const Bytes requested = reloads_known_ ? requested_ + outline.reloaded : requested_;
  const Seconds hits = memory_ > 0 ? rates_.shared(0, requested - missed_, {}) : Seconds{};
  const Seconds memory = rates_.with_conflicts(
      (memory_ > 0 ? memory_time_ : rates_.shared(0, requested, {})) + write_back, first_wave, hits);
  return {requested, requested_ / requested, memory,
          max(rates_.shared(0, requested, {}) * rates_.crowding(), memory),
          fixed_ + reload_price_ * outline.reloaded.value};
}

[[gnu::flatten]] TimeFloor::Roofline TimeFloor::roofline(const Outline& tiles) const {
  const Loads loads = loads_of(tiles, {}, 0);
  const Seconds port =
      max(rates_.port(tiles.iteration_tile) * tiles.iterations,
          rates_.in_flight(loads.requested / tiles.blocks, near_latency_ + far_latency_ * loads.first));
  const Seconds closing = closing_ * tiles.epilogue.value;
  Seconds products = rates_.pipes(tiles.iteration).matrix * tiles.iterations;
  Seconds between;
  if (tiles.resident == 1 && !tiles.regrouped) {
    products += ideal_.step_latency * tiles.iterations;
    between = ideal_.epilogue_latency;
    if (tiles.overlaps_epilogue) between = min(between, ideal_.handoff_latency);
  }
  const auto with = [&](double on_core, Seconds shared) {
    const Seconds core = max(port * on_core, products * on_core + between * std::max(on_core - 1, 0.0));
    return loads.around + ideal_.kernel_latency + ideal_.idle_latency + max(core, shared) +
           ideal_.epilogue_latency;
  };
  const double share = tiles.blocks / as_double(cores_in_clusters(hardware_, tiles.cluster));
  const Seconds even = with(share, loads.busiest);
  if (tiles.regrouped) return {even, even};
  // With no more blocks than these, at least this share of them start together.
  const double first_wave = 1 / (share * tiles.most_padding);
  return {with(std::ceil(share), loads_of(tiles, write_back_, first_wave).busiest) + closing, even};
}

Seconds TimeFloor::of(const GemmMenu::Tile& tile) const {
  const auto [whole, even] = roofline(tile.outline);
  if (tile.streams) return even;
  if (tile.least_split == 0) return whole;
  return min(whole, even + of(gemm_.reduction(tile.least_split)));
}

[[gnu::flatten]] Seconds TimeFloor::pipelined(const Outline& outline, Seconds limit) const {
  const SplitReduction& reduction = outline.reduction;
  if (outline.regrouped) return roofline(outline).even + of(reduction);
  const BlockSlots slots{cores_in_clusters(hardware_, outline.cluster), outline.resident};
  const auto [matrix, vector] = rates_.pipes(outline.iteration);
  const double all_iterations = outline.blocks * outline.iterations;
  const Loads loads = loads_of(outline, reduction.partials ? Seconds{} : write_back_,
                               as_double(slots.cores) / outline.blocks);
  const Seconds far_latency = far_latency_ * loads.first;
  BlockCost cost = ideal_;
  cost.prologue = {};
  // Which shared level is the busiest is not known, so the loads are kept apart from the stores.
  cost.iteration = {max(rates_.port(outline.iteration_tile),
                        rates_.in_flight(loads.requested / all_iterations, near_latency_ + far_latency)),
                    matrix,
                    vector,
                    {Seconds{}, loads.busiest / all_iterations}};
  cost.epilogue = {rates_.port(outline.stored),
                   {},
                   closing_ * outline.epilogue.value,
                   {memory_ > 0 ? rates_.shared(0, {}, outline.stored) : Seconds{}}};
  cost.idle_latency += far_latency;
  cost.epilogue_latency += round_trip_ * reduction.serial_loads;
  cost.buffers = as_double(outline.buffers);
  cost.persistent = outline.persistent;
  cost.overlaps_epilogue = outline.overlaps_epilogue;
  const ClosedForm form(cost, outline.blocks, outline.iterations, slots);
  const auto path_at = [&](Seconds latency) { return form.at(latency); };
  const Seconds unqueued = path_at(cost.idle_latency).time;
  const Seconds rest = loads.around + of({reduction.partials});
  if (rest + unqueued >= limit) return rest + unqueued;
  return rest +
         settle({loads.memory, cost.idle_latency, ideal_.wait_scale * loads.first}, unqueued, path_at).time;
}

}  // namespace tilesim
