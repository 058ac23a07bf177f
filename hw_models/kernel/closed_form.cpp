#include "hw_models/kernel/closed_form.hpp"

namespace tilesim {
namespace {

// The longest that a resource is busy with `on_core` blocks, but for the first load and the tail.
Seconds busiest_between(const BlockCost& cost, double on_core, double iterations, double sharers) {
  return cost.demand(on_core - 1, on_core * iterations - 1).busiest(sharers);
}

Settled settle_grid(const BlockCost& cost, const Grid& grid, const ClosedForm& form, Seconds unqueued,
                    std::size_t memory) {
  const Seconds busy = (cost.prologue.shared[memory] + cost.epilogue.shared[memory]) * grid.blocks() +
                       cost.iteration.shared[memory] * grid.iterations();
  return settle({busy, cost.idle_latency, cost.wait_scale}, unqueued,
                [&](Seconds latency) { return form.at(latency); });
}

}  // namespace

ClosedForm::ClosedForm(const BlockCost& cost, double blocks, double iterations, BlockSlots slots)
    : cost_(cost),
      slots_(slots),
      blocks_(blocks),
      rounds_(blocks_, slots),
      full_(cost.pipeline(iterations, rounds_.cores)),
      last_(rounds_.last_cores < rounds_.cores ? cost.pipeline(full_.iterations, rounds_.last_cores) : full_),
      crowded_(busiest_between(cost, rounds_.on_core, full_.iterations, blocks_ / rounds_.on_core)) {}

Path ClosedForm::at(Seconds load_latency) const {
  Path alone = full_.body(rounds_.in_slot, load_latency);
  if (rounds_.last_cores < rounds_.cores) {
    const double last_round = 1 / rounds_.in_slot;
    alone = alone * (1 - last_round) + last_.body(rounds_.in_slot, load_latency) * last_round;
  }
  return longer(alone, {crowded_}) +
         (cost_.kernel_latency + cost_.idle_latency + full_.first_load + last_.tail());
}

Seconds ClosedForm::ragged(Seconds load_latency) const {
  const double waves = rounds_.in_slot - 1;
  if (waves < 1) return {};
  const double cores = rounds_.cores;
  const double iterations = full_.iterations;
  const double early = waves * as_double(slots_.per_core);
  const Seconds full =
      max(full_.body(waves, load_latency).time, busiest_between(cost_, early, iterations, cores));

  const double left = blocks_ - early * cores;
  const double on_core = std::ceil(left / cores);
  const Seconds last = max(last_.period(load_latency).time,
                           cost_.demand(on_core, on_core * iterations).busiest(left / on_core));
  return cost_.kernel_latency + cost_.idle_latency + full_.first_load + full + last + last_.tail();
}

[[gnu::flatten]] BlockCost cost_block(const Kernel& kernel, const KernelTraffic& traffic, BlockSlots slots,
                                      const Device& device, Hertz clock) {
  BlockCost cost = cost_unqueued(kernel, traffic, slots, device, clock);
  const ClosedForm form(cost, kernel.grid, slots);
  cost.load_latency =
      settle_grid(cost, kernel.grid, form, form.at(cost.idle_latency).time, device.hardware.caches())
          .load_latency;
  return cost;
}

[[gnu::flatten]] Seconds estimate(const Kernel& kernel, const KernelTraffic& traffic, BlockSlots slots,
                                  const Device& device, Seconds limit) {
  const BlockCost cost = cost_unqueued(kernel, traffic, slots, device, device.hardware.clock);
  const ClosedForm form(cost, kernel.grid, slots);
  const Seconds unqueued = form.at(cost.idle_latency).time;
  if (unqueued >= limit) return kNever;
  const auto [latency, even] = settle_grid(cost, kernel.grid, form, unqueued, device.hardware.caches());
  if (even >= limit) return kNever;
  return kernel.grid.classes.size() == 1 ? max(even, form.ragged(latency)) : even;
}

}  // namespace tilesim
