#include "workloads/compile/plan.hpp"

#include <algorithm>
#include <utility>

#include "workloads/compile/harness.hpp"
#include "workloads/compile/kernel_cache.hpp"
#include "workloads/passes/memory_plan.hpp"

namespace tilesim {

namespace {

class Planner {
 public:
  Planner(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
          Choices& choices, Progress progress)
      : graph_(graph),
        device_(device),
        stack_(stack),
        conditions_(conditions),
        choices_(choices),
        progress_(progress),
        memory_plan_(graph, conditions.placement, device.hardware),
        residency_(device, memory_plan_.pinned()) {}

  Plan plan() && {
    const Harness& harness = harness_of(conditions_);
    Program& program = plan_.program;
    program.mode = conditions_.launch.value_or(stack_.launch);
    program.copies = graph_.copies;
    program.prefetch_buffer = conditions_.placement.prefetch;
    program.sustained = conditions_.sustained;
    program.host_context = harness.host_context(graph_, stack_, program.mode);
    const std::vector<Expanded> expanded = expand_all();
    program.launches.reserve(2 * expanded.size());
    plan_.ops.reserve(expanded.size());
    for (const Segment& segment : graph_.segments) {
      harness.prepare_caches(residency_, graph_, segment, device_.hardware, stack_, conditions_.cache);
      for (const Operator& op : segment.ops) {
        residency_.locate(memory_plan_.locations(op, segment));
        at_place(op.name, [&] { add_launches(op, expanded[plan_.ops.size()]); });
        plan_.ops.push_back({&op, program.launches.size()});
      }
      program.segments.push_back({program.launches.size(), segment.repeats});
    }
    assign_streams();
    return std::move(plan_);
  }

 private:
  // One that is cached needs no stages.
  struct Expanded {
    KernelCache::Entry* cached;
    std::vector<Operator> stages = {};
  };

  std::vector<Expanded> expand_all() {
    std::vector<Expanded> all;
    std::vector<Bytes> sizes;
    for (const Segment& segment : graph_.segments) {
      for (const Operator& op : segment.ops) {
        Expanded& one = all.emplace_back(
            Expanded{conditions_.kernels != nullptr ? conditions_.kernels->find(op) : nullptr});
        if (one.cached != nullptr && !one.cached->empty()) continue;
        one.stages = at_place(op.name, [&] { return expand(op, stack_, conditions_.caller).stages; });
        stages_ += one.stages.size();
        for (const Operator& stage : one.stages) {
          if (stage.type().tunes)
            sizes.insert(sizes.end(), {stage.reads[0].bytes, stage.reads[1].bytes, stage.writes[0].bytes});
        }
      }
    }
    if (sizes != choices_.sizes) choices_ = {std::move(sizes)};
    return all;
  }

  void add_launches(const Operator& op, const Expanded& expanded) {
    const auto pinned = conditions_.pins.find(op.name);
    const Mapping pins = pinned == conditions_.pins.end() ? Mapping{} : pinned->second;
    if (pins != Mapping{} && !op.type().takes_pins) throw InputError("has no mapping to pin");
    if (op.type().communicates) {
      const Bytes touched = compulsory_bytes(op);
      residency_.age(touched);
      for (const Use& use : op.writes) residency_.record({use.tensor, use.bytes, touched});
      return add({nullptr, op.type().communication(op, device_, stack_)}, {});
    }
    if (expanded.stages.empty()) {
      // What the caches hold depends on the rest of the batch, so a kernel is timed again if its traffic has
      // changed.
      for (std::shared_ptr<const CompiledKernel>& kernel : *expanded.cached) {
        if (trace_traffic(kernel->planned.kernel, residency_) != kernel->planned.traffic)
          kernel = compiled(kernel->planned.kernel);
        add({kernel}, {});
      }
    }
    KernelCache::Entry made;
    for (const Operator& stage : expanded.stages) {
      // One operator may have nearly all the stages, so progress counts those.
      progress_.report(stages_done_++, stages_);
      std::optional<Mapping> untuned;
      if (stage.type().tunes && tuned_ == choices_.mappings.size()) choices_.mappings.emplace_back();
      std::vector<Alternative> alternatives;
      const Target target{device_,
                          stack_,
                          residency_,
                          pins,
                          stage.type().tunes ? choices_.mappings[tuned_++] : untuned,
                          conditions_.inspect ? &alternatives : nullptr};
      for (Kernel& kernel : stage.type().kernels(stage, target)) {
        add({compiled(std::move(kernel))}, std::exchange(alternatives, {}));
        if (expanded.cached != nullptr) made.push_back(plan_.program.launches.back().kernel);
      }
    }
    if (!made.empty()) *expanded.cached = std::move(made);
  }

  std::shared_ptr<const CompiledKernel> compiled(Kernel kernel) const {
    return std::make_shared<CompiledKernel>(place(std::move(kernel), residency_, device_), device_,
                                            plan_.program.host_context.activity);
  }

  void add(Launch launch, std::vector<Alternative> alternatives) {
    const bool gemm = launch.kernel && is_gemm(launch.kernel->planned.kernel.family);
    if (plan_.program.mode == LaunchMode::eager)
      launch.queued.host = stack_.host + (gemm ? stack_.gemm_host : Seconds{});
    launch.queued.collective = !launch.kernel;
    if (launch.kernel) record_kernel(launch.kernel->planned.kernel, residency_);
    plan_.program.launches.push_back(std::move(launch));
    if (conditions_.inspect) plan_.alternatives.push_back(std::move(alternatives));
  }

  // An engine that overlaps gives its collectives a stream, where their segment has kernels to run beside
  // them.
  void assign_streams() {
    std::vector<std::size_t> streams;
    for (const Segment& segment : graph_.segments) {
      const bool overlaps =
          stack_.serving.overlap != Overlap::none && std::ranges::any_of(segment.ops, [](const Operator& op) {
            return !op.type().communicates && op.stream == 0;
          });
      for (const Operator& op : segment.ops) {
        streams.push_back(op.stream > 0 ? kCollectiveStream + static_cast<std::size_t>(op.stream)
                          : overlaps && op.type().communicates ? kCollectiveStream
                                                               : kMainStream);
      }
    }
    if (std::ranges::max(streams) == kMainStream) return;
    for (std::size_t index = 0, launch = 0; const auto& [op, end] : plan_.ops) {
      for (; launch < end; ++launch) {
        QueuedKernel& queued = plan_.program.launches[launch].queued;
        queued.stream = streams[index];
        for (const Use& use : op->reads) queued.accesses.push_back({use.tensor, false});
        for (const Use& use : op->writes) queued.accesses.push_back({use.tensor, true});
      }
      ++index;
    }
  }

  const OpGraph& graph_;
  const Device& device_;
  const Stack& stack_;
  const Conditions& conditions_;
  Choices& choices_;
  Progress progress_;
  std::size_t stages_ = 0;
  std::size_t stages_done_ = 0;
  std::size_t tuned_ = 0;
  MemoryPlan memory_plan_;
  Residency residency_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
               Choices& choices, Progress progress) {
  return Planner(graph, device, stack, conditions, choices, progress).plan();
}

}  // namespace tilesim
