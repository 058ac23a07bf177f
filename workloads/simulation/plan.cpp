#include "workloads/simulation/plan.hpp"

#include <algorithm>

#include "workloads/kernels/declaration.hpp"
#include "workloads/kernels/flash.hpp"
#include "workloads/kernels/gemm.hpp"
#include "workloads/kernels/matrix_tile.hpp"
#include "workloads/kernels/rows.hpp"
#include "workloads/operators/sized.hpp"
#include "workloads/search/alternatives.hpp"
#include "workloads/search/mapping_search.hpp"
#include "workloads/search/trials.hpp"
#include "workloads/simulation/housing.hpp"
#include "workloads/simulation/steady_caches.hpp"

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
        housing_(graph, conditions.placement, device.hardware),
        residency_(device, housing_.pinned()) {}

  Plan plan(Progress progress) {
    // One operator may have nearly all the stages, so progress counts those.
    std::vector<std::vector<Stage>> expanded;
    for (const Segment& segment : graph_.segments) {
      for (const Operator& op : segment.ops) {
        expanded.push_back(at_place(op.name, [&] { return expand(op, stack_, conditions_.caller).stages; }));
        stages_ += expanded.back().size();
      }
    }
    Plan segments;
    auto stages = expanded.begin();
    for (const Segment& segment : graph_.segments) {
      prepare_caches(residency_, graph_, segment, device_.hardware, stack_.benchmark, conditions_);
      PlannedSegment& planned = segments.emplace_back(PlannedSegment{{}, segment.repeats});
      planned.ops.reserve(segment.ops.size());
      for (const Operator& op : segment.ops) {
        residency_.locate(housing_.whereabouts(op, segment));
        planned.ops.push_back(at_place(op.name, [&] { return plan_op(op, *stages++, progress); }));
      }
    }
    return segments;
  }

 private:
  PlannedOp plan_op(const Operator& op, const std::vector<Stage>& stages, Progress progress) {
    const auto pinned = conditions_.pins.find(op.name);
    const Mapping pins = pinned == conditions_.pins.end() ? Mapping{} : pinned->second;
    const auto* collective = std::get_if<Collective>(&op.shape);
    if ((collective != nullptr || std::holds_alternative<RowOp>(op.shape)) && pins != Mapping{})
      throw InputError("has no mapping to pin");
    if (collective != nullptr) {
      const Bytes touched = compulsory_bytes(op);
      residency_.age(touched);
      for (const Use& use : op.writes) residency_.record({use.tensor, use.bytes, touched});
      return {&op, {}, time_collective(*collective, device_, stack_)};
    }
    PlannedOp planned{&op, {}};
    for (const Stage& stage : stages) {
      progress.report(stages_done_++, stages_);
      for (Kernel& kernel : declare(stage, pins)) {
        planned.kernels.push_back(place(std::move(kernel), residency_, device_));
        record_kernel(planned.kernels.back().kernel, residency_);
        if (conditions_.inspect) planned.alternatives.push_back(std::exchange(alternatives_, {}));
      }
    }
    return planned;
  }

  Kernels declare(const Stage& stage, const Mapping& pins) {
    const Hardware& hardware = device_.hardware;
    if (const auto* declared = std::get_if<UserKernel>(&stage.op.shape)) {
      if (pins != Mapping{}) throw InputError("is declared, so it has no mapping to pin");
      return declared->declaration->kernels;
    }
    if (const auto* sized = std::get_if<SizedOp>(&stage.op.shape)) {
      if (pins != Mapping{}) throw InputError("has no mapping to pin");
      return sized->type->kernels(stage.op, hardware, stack_);
    }
    if (std::holds_alternative<RowOp>(stage.op.shape))
      return {choose_rows(stage.op, stack_, residency_, device_)};
    if (std::holds_alternative<Attention>(stage.op.shape)) return declare_flash(stage.op, pins);
    const auto& shape = std::get<Gemm>(stage.op.shape);
    const GemmLibrary& library = stack_.gemms[gemm_kind(shape, !stage.groups.empty(), hardware)];
    if (shape.m <= library.gemv_rows && stage.groups.empty() && pins == Mapping{})
      return {declare_gemv(stage.op, hardware, stack_)};
    const GemmKernel gemm(stage.op, as_seen(library.warp_level), stack_, stage.groups);
    if (gemms_ == choices_.size()) {
      choices_.push_back(choose_mapping(gemm, pins, residency_, device_));
      if (conditions_.inspect) alternatives_ = alternatives_to(choices_.back(), gemm, residency_, device_);
    }
    return gemm.declare(choices_[gemms_++]);
  }

  Kernels declare_flash(const Operator& op, const Mapping& pins) {
    const auto kernel_of = [&](FlashKind kind) {
      return FlashKernel(op, as_seen(stack_.flash[kind].warp_level), stack_, kind);
    };
    const auto declared = [&](const FlashKernel& flash) {
      return flash.declare(choose_mapping(flash, pins, residency_, device_));
    };
    const FlashKernel usual = kernel_of(flash_kind(std::get<Attention>(op.shape)));
    Kernels kernels = declared(usual);
    if (!usual.has_few_queries()) return kernels;
    Kernels decoding = declared(kernel_of(FlashKind::decode));
    return simulate_launches(decoding, residency_, device_) < simulate_launches(kernels, residency_, device_)
               ? decoding
               : kernels;
  }

  const Hardware& as_seen(bool warp_level) {
    if (warp_level && !warp_level_) warp_level_ = at_warp_level(device_.hardware);
    return warp_level ? *warp_level_ : device_.hardware;
  }

  const OpGraph& graph_;
  const Device& device_;
  const Stack& stack_;
  const Conditions& conditions_;
  Choices& choices_;
  std::size_t stages_ = 0;
  std::size_t stages_done_ = 0;
  std::size_t gemms_ = 0;
  std::vector<Alternative> alternatives_;  // to the GEMM that was declared last
  Housing housing_;
  Residency residency_;
  std::optional<Hardware> warp_level_;
};

}  // namespace

Plan make_plan(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
               Choices& choices, Progress progress) {
  return Planner(graph, device, stack, conditions, choices).plan(progress);
}

}  // namespace tilesim
