#include "workloads/compile/plan.hpp"

#include <algorithm>
#include <utility>

#include "hw_models/kernel/write_backs.hpp"
#include "workloads/compile/harness.hpp"
#include "workloads/compile/in_memory.hpp"
#include "workloads/compile/kernel_cache.hpp"
#include "workloads/passes/memory_plan.hpp"

namespace tilesim {

namespace {

// As on NVIDIA's GPUs.
constexpr Hertz kClockStep{15e6};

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
        residency_(device, memory_plan_.pinned()),
        in_memory_(graph, device),
        shared_device_(conditions.detail == Detail::steps ? std::make_shared<Device>(device) : nullptr) {}

  Plan plan() && {
    const Harness& harness = harness_of(conditions_);
    Program& program = plan_.program;
    program.mode = conditions_.launch.value_or(stack_.launch);
    program.copies = graph_.copies;
    program.prefetch_buffer = conditions_.placement.prefetch;
    program.sustained = conditions_.sustained;
    if (conditions_.kernels != nullptr) program.clock_step = kClockStep;
    program.host_context = harness.host_context(graph_, stack_, program.mode);
    program.slowest_clock = conditions_.slowest_clock;
    const std::vector<Expanded> expanded = expand_all();
    program.launches.reserve(2 * expanded.size());
    plan_.ops.reserve(expanded.size());
    pending_.reserve(expanded.size() + 4);
    for (const Segment& segment : graph_.segments) {
      harness.prepare_caches(residency_, graph_, segment, device_.hardware, stack_, conditions_.cache);
      for (const Operator& op : segment.ops) {
        residency_.locate(memory_plan_.locations(op, segment));
        at_place(op.name, [&] { add_launches(op, expanded[plan_.ops.size()]); });
        plan_.ops.push_back({&op, program.launches.size()});
      }
      compile_segment(segment, !harness.runs_once(segment, stack_, conditions_));
      if (stack_.fusion.all_reduce_norm) fuse_norms(segment);
      program.segments.push_back({program.launches.size(), segment.repeats});
    }
    assign_streams();
    classify_links();
    return std::move(plan_);
  }

 private:
  // One that is cached needs no stages.
  struct Expanded {
    KernelCache::Entry* cached;
    std::vector<Operator> stages = {};
  };

  // A kernel of the segment in hand. It is compiled once the write-backs that fall to it are known.
  struct Pending {
    Pending(std::size_t at, KernelCache::Entry* entry, std::size_t in_entry)
        : launch(at), cached(entry), index(in_entry) {}

    std::size_t launch;
    std::optional<Kernel> declared;  // or else it is in the cache
    KernelCache::Entry* cached;
    std::size_t index;  // in that entry
    KernelTraffic traffic;
    std::shared_ptr<const MemoryState> start;

    const Kernel& kernel() const { return declared ? *declared : (*cached)[index]->planned.kernel; }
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

  // Layers of different kinds have many of the same products. A library runs those with the same kernel.
  std::optional<Mapping>* tuned_before(const Operator& op, const Operator& stage) {
    return &tuned_by_shape_[{op.name, stage.reads[0].bytes.value, stage.reads[1].bytes.value,
                             stage.writes[0].bytes.value}];
  }

  void add_launches(const Operator& op, const Expanded& expanded) {
    const auto pinned = conditions_.pins.find(op.name);
    const Mapping pins = pinned == conditions_.pins.end() ? Mapping{} : pinned->second;
    if (pins != Mapping{} && !op.type().takes_pins) throw InputError("has no mapping to pin");
    if (op.type().communicates) {
      const Bytes touched = compulsory_bytes(op);
      residency_.age(touched);
      for (const Use& use : op.writes) residency_.record({use.tensor, use.bytes, touched});
      return add_launch({nullptr, op.type().communication(op, device_, stack_), {.collective = true}}, false,
                        {});
    }
    if (op.type().provenance == Provenance::recorded) {
      const Communication kept = op.type().communication(op, device_, stack_);
      // It is taken to have pushed as much through the caches as memory could carry.
      residency_.age(kept.latency * device_.hardware.main_memory().bandwidth(device_.hardware.clock));
      return add_launch({nullptr, kept}, false, {});
    }
    if (auto kernel = in_memory_.compile(op, residency_)) {
      for (const Use& use : op.writes) residency_.record({use.tensor, use.bytes, use.bytes});
      return add_launch({std::move(kernel)}, false, {});
    }
    if (expanded.stages.empty()) {
      for (std::size_t index = 0; index < expanded.cached->size(); ++index)
        add_kernel(nullptr, expanded.cached, index, {});
    }
    std::size_t made = 0;
    for (const Operator& stage : expanded.stages) {
      // One operator may have nearly all the stages, so progress counts those.
      progress_.report(stages_done_++, stages_);
      std::optional<Mapping> untuned;
      if (stage.type().tunes && tuned_ == choices_.mappings.size()) choices_.mappings.emplace_back();
      std::vector<Alternative> alternatives;
      std::optional<Mapping>& tuned = stage.type().tunes ? choices_.mappings[tuned_++] : untuned;
      std::optional<Mapping>* const earlier = stage.type().tunes ? tuned_before(op, stage) : nullptr;
      if (earlier != nullptr && !tuned) tuned = *earlier;
      const Target target{device_, stack_, residency_,
                          pins,    tuned,  conditions_.inspect ? &alternatives : nullptr};
      for (Kernel& kernel : stage.type().kernels(stage, target))
        add_kernel(&kernel, expanded.cached, made++, std::exchange(alternatives, {}));
      if (earlier != nullptr) *earlier = tuned;
    }
  }

  // With no `declared` kernel, it takes the cached one.
  void add_kernel(Kernel* declared, KernelCache::Entry* cached, std::size_t index,
                  std::vector<Alternative> alternatives) {
    Pending& added = pending_.emplace_back(plan_.program.launches.size(), cached, index);
    if (declared != nullptr) added.declared = std::move(*declared);
    const Kernel& kernel = added.kernel();
    const BlockSlots slots =
        added.declared ? slots_of(kernel, device_.hardware) : (*cached)[index]->planned.slots;
    added.traffic = trace_traffic(kernel, residency_, slots.all());
    if (shared_device_) added.start = std::make_shared<MemoryState>(MemoryState{shared_device_, residency_});
    record_kernel(kernel, residency_);
    add_launch({}, is_gemm(kernel.family), std::move(alternatives));
  }

  void add_launch(Launch launch, bool gemm, std::vector<Alternative> alternatives) {
    if (plan_.program.mode == LaunchMode::eager)
      launch.queued.host = stack_.host + (gemm                       ? stack_.gemm_host
                                          : launch.queued.collective ? stack_.training.collective_host
                                                                     : Seconds{});
    plan_.program.launches.push_back(std::move(launch));
    if (conditions_.inspect) plan_.alternatives.push_back(std::move(alternatives));
  }

  void compile_segment(const Segment& segment, bool repeats) {
    SmallVector<TracedKernel, 32> traced;
    for (Pending& one : pending_) traced.push_back({&one.kernel(), &one.traffic});
    // Kernels on several streams have no order yet, so each pays for its own.
    const bool in_order = std::ranges::all_of(segment.ops, [](const Operator& op) { return op.stream == 0; });
    for (std::size_t first = 0; first < traced.size(); first += in_order ? traced.size() : 1)
      defer_write_backs({&traced[first], in_order ? traced.size() : 1}, residency_, repeats);
    for (Pending& one : pending_) {
      std::shared_ptr<const CompiledKernel>& compiled = plan_.program.launches[one.launch].kernel;
      // What the caches hold depends on the rest of the batch, so a kernel is timed again if its traffic has
      // changed.
      if (!one.declared && !one.start && one.traffic == (*one.cached)[one.index]->planned.traffic) {
        compiled = (*one.cached)[one.index];
        continue;
      }
      if (!one.declared) one.declared = one.kernel();
      PlannedKernel planned = place(std::move(*one.declared), one.traffic, device_);
      planned.start = one.start;
      compiled =
          std::make_shared<CompiledKernel>(std::move(planned), device_, plan_.program.host_context.activity);
      if (one.cached == nullptr) continue;
      one.cached->resize(std::max(one.cached->size(), one.index + 1));
      (*one.cached)[one.index] = compiled;
    }
    pending_.clear();
  }

  // A layer's first norm follows the last all-reduce of the layer before.
  void fuse_norms(const Segment& segment) {
    const auto planned = std::span(plan_.ops).last(segment.ops.size());
    for (std::size_t index = 0; index < planned.size(); ++index) {
      const Launch& collective = plan_.program.launches[planned[index].end - 1];
      const auto& [next, end] = planned[(index + 1) % planned.size()];
      if (!collective.communication.takes_norm || !next->type().adds_and_normalises(*next)) continue;
      const TensorId summed = planned[index].op->writes.front().tensor;
      if (std::ranges::count(next->reads, summed, &Use::tensor) == 0) continue;
      plan_.program.launches[end - 1].in_collective = true;
      plan_.program.launches[end - 1].queued.host = {};
    }
  }

  // Collectives of one stream never meet.
  void classify_links() {
    std::vector<Launch*> launches;
    std::vector<const Communication*> collectives;
    for (Launch& launch : plan_.program.launches) {
      if (!launch.queued.collective) continue;
      launches.push_back(&launch);
      collectives.push_back(&launch.communication);
    }
    if (std::ranges::all_of(launches, [&](const Launch* one) {
          return one->queued.stream == launches.front()->queued.stream;
        }))
      return;
    const std::vector<LinkShares> shares = link_classes(collectives);
    for (std::size_t index = 0; index < launches.size(); ++index) launches[index]->links = shares[index];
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
  std::map<std::tuple<std::string_view, double, double, double>, std::optional<Mapping>> tuned_by_shape_;
  MemoryPlan memory_plan_;
  Residency residency_;
  InMemory in_memory_;
  std::shared_ptr<const Device> shared_device_;  // for the kernels to keep, at `steps`
  std::vector<Pending> pending_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
               Choices& choices, Progress progress) {
  return Planner(graph, device, stack, conditions, choices, progress).plan();
}

}  // namespace tilesim
