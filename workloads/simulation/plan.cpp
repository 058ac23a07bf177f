#include "workloads/simulation/plan.hpp"

#include <algorithm>

#include "sim/engine.hpp"
#include "workloads/kernels/flash.hpp"
#include "workloads/kernels/gemm.hpp"
#include "workloads/kernels/matrix_tile.hpp"
#include "workloads/kernels/rows.hpp"
#include "workloads/lowering/lowering.hpp"

namespace tilesim {
namespace {

class Planner {
 public:
  Planner(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
          Choices& choices)
      : graph_(graph),
        device_(device),
        stack_(stack),
        conditions_(conditions),
        choices_(choices),
        residency_(device) {}

  Plan plan() {
    Plan segments;
    for (const Segment& segment : graph_.segments) {
      prepare_caches(segment);
      PlannedSegment& planned = segments.emplace_back(PlannedSegment{{}, segment.repeats});
      planned.ops.reserve(segment.ops.size());
      for (const Operator& op : segment.ops)
        planned.ops.push_back(at_place(op.name, [&] { return plan_op(op); }));
    }
    return segments;
  }

 private:
  // What the segment finds in the caches, once it is in steady state. Every repeat uses the same buffers for
  // its activations, but its weights and KV cache come round again only after all the rest has passed.
  void prepare_caches(const Segment& segment) {
    const bool benchmark = conditions_.caller == Caller::benchmark;
    const bool rotates = benchmark && stack_.benchmark.rotates_operands &&
                         std::holds_alternative<Gemm>(segment.ops.back().shape);
    const bool warm = conditions_.cache == CacheState::warm || rotates;
    if (!warm && benchmark) return;
    for (const Operator& op : segment.ops) {
      residency_.age(compulsory_bytes(op));
      for (const auto* uses : {&op.reads, &op.writes}) {
        for (const Use& use : *uses) {
          const bool reused = graph_.tensors[use.tensor].role == Role::activations;
          if (reused || warm)
            residency_.record({use.tensor, use.bytes, compulsory_bytes(op)},
                              reused ? Bytes{} : elsewhere(segment));
        }
      }
    }
    if (!rotates) return;
    // Such a benchmark flushes nothing. It is cold when its sets of operands together outgrow the cache.
    const Bytes own = compulsory_bytes(segment.ops.back());
    const Bytes cache =
        conditions_.cache == CacheState::cold ? device_.hardware.shared_levels().front().capacity : Bytes{};
    residency_.age(std::max(own * stack_.benchmark.gemms_per_call, cache) - own);
  }

  // The weights and KV cache that the whole graph touches outside one repeat of this segment.
  Bytes elsewhere(const Segment& here) const {
    Bytes total;
    for (const Segment& segment : graph_.segments) {
      const double repeats = std::max(0.0, segment.repeats - (&segment == &here ? 1 : 0));
      for (const Operator& op : segment.ops) {
        for (const Use& use : op.reads) {
          if (graph_.tensors[use.tensor].role != Role::activations) total += use.bytes * repeats;
        }
      }
    }
    return total;
  }

  PlannedOp plan_op(const Operator& op) {
    const auto pinned = conditions_.pins.find(op.name);
    const Mapping pins = pinned == conditions_.pins.end() ? Mapping{} : pinned->second;
    if (std::holds_alternative<RowOp>(op.shape) && pins != Mapping{})
      throw InputError("has no mapping to pin");
    PlannedOp planned{&op, {}};
    for (const Stage& stage : expand(op, stack_, conditions_.caller).stages) {
      for (Kernel& kernel : declare(stage, pins)) {
        planned.kernels.push_back(place(std::move(kernel), residency_));
        record_kernel(planned.kernels.back().kernel, residency_);
      }
    }
    return planned;
  }

  Kernels declare(const Stage& stage, const Mapping& pins) {
    const Hardware& hardware = device_.hardware;
    if (const auto* row_op = std::get_if<RowOp>(&stage.op.shape)) {
      return {declare_rows(*row_op, stage.op.reads, stage.op.writes, hardware, stack_)};
    }
    if (std::holds_alternative<Attention>(stage.op.shape)) {
      const bool warp_level = stack_.flash[flash_kind(std::get<Attention>(stage.op.shape))].warp_level;
      const FlashKernel flash(stage.op, as_seen(warp_level), stack_);
      return flash.declare(flash.choose(pins));
    }
    const auto& shape = std::get<Gemm>(stage.op.shape);
    const GemmLibrary& library = stack_.gemms[gemm_kind(shape, !stage.groups.empty(), hardware)];
    if (shape.m <= library.gemv_rows && stage.groups.empty() && pins == Mapping{})
      return {declare_gemv(stage.op, hardware, stack_)};
    const GemmKernel gemm(stage.op, as_seen(library.warp_level), stack_, stage.groups);
    if (gemms_ == choices_.size()) choices_.push_back(choose(gemm, pins));
    return gemm.declare(choices_[gemms_++]);
  }

  const Hardware& as_seen(bool warp_level) {
    if (warp_level && !warp_level_) warp_level_ = at_warp_level(device_.hardware);
    return warp_level ? *warp_level_ : device_.hardware;
  }

  PlannedKernel place(Kernel kernel, const Residency& residency) const {
    PlannedKernel planned{std::move(kernel)};
    planned.traffic = trace_traffic(planned.kernel, residency);
    planned.lanes = lanes_of(planned.kernel, device_.hardware);
    if (planned.kernel.grid.classes.size() > 1) {
      constexpr double kLong = 64;
      const BlockCost cost = cost_block(planned.kernel, planned.traffic, device_, device_.hardware.clock);
      const Seconds step = (cost.period(2 * kLong, 1) - cost.period(kLong, 1)) / kLong;
      planned.overhead = std::max(0.0, cost.period(kLong, 1) / step - kLong);
    }
    planned.deal = fold_deal(planned.kernel.grid, planned.lanes, planned.overhead);
    return planned;
  }

  // The time of a mapping's launches, each as `time_of` gives it.
  template <class Timer>
  Seconds time_launches(const Kernels& kernels, const Timer& time_of) const {
    Seconds total = launch_cost(device_.profile, Launch::graph) * product(kernels.size()) +
                    time_of(kernels.front(), residency_);
    if (kernels.size() == 1) return total;
    Residency later = residency_;
    for (std::size_t i = 1; i < kernels.size(); ++i) {
      record_kernel(kernels[i - 1], later);
      total += time_of(kernels[i], later);
    }
    return total;
  }

  // At the power limit, energy costs time. Power goes with about the cube of the clock, hence the third.
  Seconds price_of(const KernelTraffic& traffic) const {
    const auto levels = device_.hardware.shared_levels();
    Joules energy;
    for (const Traffic& part : traffic.parts) {
      for (std::size_t i = 0; i < levels.size(); ++i)
        energy += (part.reads[i] + part.writes[i]) * levels[i].energy;
    }
    return energy / device_.hardware.power_limit / 3;
  }

  // Ranks the candidates by the closed form, and gives the best few to the engine.
  Mapping choose(const GemmKernel& gemm, const Mapping& pins) const {
    constexpr std::size_t kFinalists = 3;
    constexpr double kClose = 1.03;
    const Hertz clock = device_.hardware.clock;
    const auto estimated = [&](const Kernel& kernel, const Residency& residency) {
      const KernelTraffic traffic = trace_traffic(kernel, residency);
      return estimate(cost_block(kernel, traffic, device_, clock), kernel.grid,
                      lanes_of(kernel, device_.hardware)) +
             price_of(traffic);
    };
    const auto simulated = [&](const Kernel& kernel, const Residency& residency) {
      const PlannedKernel planned = place(kernel, residency);
      return run_kernel(planned, cost_block(kernel, planned.traffic, device_, clock), Detail::folded) +
             price_of(planned.traffic);
    };

    std::vector<GemmKernel::Candidate> candidates = gemm.candidates(pins);
    std::ranges::stable_sort(candidates, {}, &GemmKernel::Candidate::at_least);
    std::vector<std::pair<Seconds, const Mapping*>> ranked;
    Seconds best{sim::kUncapped};
    for (const GemmKernel::Candidate& candidate : candidates) {
      if (candidate.at_least >= best) break;
      ranked.emplace_back(time_launches(gemm.declare(candidate.mapping), estimated), &candidate.mapping);
      best = std::min(best, ranked.back().first);
    }
    std::erase_if(ranked, [&](const auto& entry) { return entry.first > best * kClose; });
    std::ranges::sort(ranked);
    ranked.resize(std::min(ranked.size(), kFinalists));
    if (ranked.size() > 1) {
      for (auto& [time, mapping] : ranked) time = time_launches(gemm.declare(*mapping), simulated);
    }
    return *std::ranges::min(ranked).second;
  }

  const OpGraph& graph_;
  const Device& device_;
  const Stack& stack_;
  const Conditions& conditions_;
  Choices& choices_;
  std::size_t gemms_ = 0;
  Residency residency_;
  std::optional<Hardware> warp_level_;
};

void check_pins(const OpGraph& graph, const Conditions& conditions) {
  if (conditions.pins.empty()) return;
  std::vector<std::string> names;
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) names.push_back(op.name);
  }
  for (const auto& pin : conditions.pins) {
    if (std::ranges::count(names, pin.first) == 0)
      at_place("--map", [&] { throw unknown_name("operator", pin.first, names); });
  }
}

void check_size(const Kernel& kernel, Detail detail) {
  constexpr double kMostBlocks = 2e6;
  constexpr double kMostSteps = 2e7;
  const double blocks = kernel.grid.blocks();
  if (blocks > kMostBlocks || (detail == Detail::steps && kernel.grid.steps() > kMostSteps)) {
    throw InputError(
        "--detail {}: {} has {:.3g} blocks and {:.3g} steps, and the limits are {:.0e} and {:.0e}; --detail "
        "{} would do",
        name_of(detail), kernel.name, blocks, kernel.grid.steps(), kMostBlocks, kMostSteps,
        name_of(blocks > kMostBlocks ? Detail::folded : Detail::blocks));
  }
}

}  // namespace

Plan make_plan(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
               Choices& choices) {
  check_pins(graph, conditions);
  Plan plan = Planner(graph, device, stack, conditions, choices).plan();
  if (conditions.detail == Detail::folded) return plan;
  for (const PlannedSegment& segment : plan) {
    for (const PlannedOp& op : segment.ops) {
      for (const PlannedKernel& planned : op.kernels) check_size(planned.kernel, conditions.detail);
    }
  }
  return plan;
}

Seconds run_kernel(const PlannedKernel& planned, const BlockCost& cost, Detail detail) {
  if (detail == Detail::folded) return sim::to_seconds(sim::run(lower_folded(cost, planned.deal)));
  const std::vector<DealtBlock> blocks = deal_blocks(planned.kernel.grid, planned.lanes, planned.overhead);
  const auto lower = detail == Detail::blocks ? lower_blocks : lower_steps;
  return sim::to_seconds(sim::run(lower(cost, blocks, planned.lanes)));
}

Seconds launch_cost(const Profile& profile, Launch launch) {
  if (launch == Launch::kernel) return profile.launch_ramp;
  return profile.launch_ramp + (launch == Launch::graph ? profile.graph_gap : profile.stream_gap);
}

}  // namespace tilesim
