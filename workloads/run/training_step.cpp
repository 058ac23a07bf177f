#include "workloads/run/training_step.hpp"

#include "workloads/models/layout_rules.hpp"
#include "workloads/models/transformer.hpp"
#include "workloads/passes/fusion.hpp"
#include "workloads/passes/sharding.hpp"
#include "workloads/run/module.hpp"

namespace tilesim {
namespace {

// A backward pass needs each activation's input, and has no streams or static scales of an engine's.
Fusion fusion_in_training(Fusion fusion) {
  fusion.activation = fusion.gated_activation = fusion.quantize = false;
  fusion.shared_stream_tokens = 0;
  return fusion;
}

Flops useful_in(const OpGraph& graph) {
  Flops sum;
  for (const Segment& segment : graph.segments) {
    for (const Operator& op : segment.ops) sum += useful_flops(op) * segment.repeats;
  }
  return sum;
}

class TrainingBuilder {
 public:
  TrainingBuilder(const Run& run, const Stack& stack)
      : run_(run),
        layout_(run.layout),
        stack_(stack),
        fusion_(fusion_in_training(stack.fusion)),
        sequences_(run.step.batch / (layout_.dp * layout_.micro_batches)) {
    const Training& training = run.training;
    const DType wide = run.precision.plain.dtype == DType::tf32 ? DType::fp32 : run.precision.plain.dtype;
    const DType reduced = training.reduce_dtype.value_or(wide);
    const Accumulation accumulation = stack.training.accumulation;
    const DType summed = accumulation == Accumulation::in_place && training.zero < 2 ? wide : reduced;
    // A sharded gradient is summed over the micro-batches after it has been scattered.
    const bool accumulates =
        training.zero < 2 &&
        (layout_.micro_batches > 1 || (accumulation == Accumulation::buffered && summed != wide));
    backward_ = {layout_, training.recompute, accumulation,
                 training.zero >= 2 && accumulation != Accumulation::fused ? wide : summed, accumulates};
    replicas_ = {layout_, training.zero, training.optimizer, wide, reduced, summed, stack.training};
  }

  TrainingStep build() const {
    const Count chunks = run_.training.interleave;
    TrainingStep step{
        layout_,
        {static_cast<std::size_t>(layout_.pp), static_cast<std::size_t>(chunks), layout_.micro_batches}};
    step.allocator_slack = stack_.training.allocator_slack;
    step.dtype = run_.precision.dtype;
    step.model_flops = model_flops();
    if (!run_.model) {
      step.parts = {{}};
      step.kinds.push_back(part_of(module_graph(run_, sequences_, layout_, fusion_, stack_), 0, true));
      return step;
    }
    const Model& model = *run_.model;
    std::vector<LayerRange> kinds;
    for (const LayerRange& layers :
         (stack_.training.cuts_by_work ? stages_by_work : stages_of)(model, layout_.pp * chunks)) {
      const auto inner = [&](LayerRange some) { return some.first > 0 && some.end < model.layers; };
      const auto same = std::ranges::find_if(kinds, [&](LayerRange other) {
        return inner(layers) && inner(other) && layer_groups(model, layers) == layer_groups(model, other);
      });
      step.parts.push_back({layers, static_cast<std::size_t>(same - kinds.begin())});
      if (same != kinds.end()) continue;
      kinds.push_back(layers);
      const bool ties = model.tied_head && layout_.pp > 1 && !inner(layers);
      step.kinds.push_back(part_of(forward_of(layers),
                                   ties ? product(model.vocab, model.hidden) / as_double(layout_.tp) : 0,
                                   layers.first == 0));
    }
    // Each device of a tensor-parallel group sends its own share of the stream.
    if (layout_.pp > 1) {
      const Count tokens = tokens_in(own_sequences());
      step.handover = stage_handover({as_double(tokens) / as_double(layout_.tp), model.hidden},
                                     replicas_.weight_dtype, layout_);
    }
    return step;
  }

 private:
  std::vector<Sequences> own_sequences() const {
    std::vector<Sequences> own = sequences_of(run_.step);
    own.front().count = sequences_;
    return layout_.cp > 1 ? context_share(std::move(own), layout_.cp) : own;
  }

  OpGraph forward_of(LayerRange layers) const {
    Step step = run_.step;
    step.requests = own_sequences();
    OpGraph graph = build_graph(run_.model.value(), step, run_.precision, fusion_, layers);
    shard_graph(graph, layout_, layout_.expert_pool());
    if (step.fusion) fuse(graph, fusion_);
    return graph;
  }

  // From a graph that no layout has divided, since devices repeat some of each other's work.
  Flops model_flops() const {
    Step one = run_.step;
    one.batch = sequences_;
    const OpGraph forward = run_.model ? build_graph(*run_.model, one, run_.precision, fusion_)
                                       : module_graph(run_, sequences_, {}, fusion_, stack_);
    return (useful_in(forward) + useful_in(differentiate(forward, stack_, {}).graph)) *
           product(layout_.dp, layout_.micro_batches);
  }

  TrainedPart part_of(OpGraph forward, double tied, bool is_first) const {
    const Backward backward = differentiate(forward, stack_, backward_);
    const ReplicatedWeights weights(forward, replicas_);
    const Workspace workspace = [&](const Operator& op) {
      return expand(op, stack_, Caller::model).workspace;
    };
    TrainedPart part{.reduction = weights.reduction(tied),
                     .update = weights.update(is_first),
                     .state = weights.state(),
                     .gathered = weights.gathered(),
                     .saved = backward.saved,
                     .working = max(memory_use(forward, workspace).activations,
                                    memory_use(backward.graph, workspace).activations)};
    // Both passes name their tensors alike, and so share their kernels' mappings.
    forward.tensors = backward.graph.tensors;
    part.forward = weights.around_forward(forward, false);
    part.backward = weights.around_backward(backward.graph, false);
    if (weights.has_first_pass()) part.first_forward = weights.around_forward(forward, true);
    if (weights.has_last_pass()) part.last_backward = weights.around_backward(backward.graph, true);
    return part;
  }

  const Run& run_;
  const Layout& layout_;
  const Stack& stack_;
  Fusion fusion_;
  Count sequences_;  // of a micro-batch
  BackwardRules backward_;
  ReplicaRules replicas_;
};

std::string divisors_in_words(Count number, Count multiple_of) {
  constexpr std::size_t kMostListed = 12;
  std::vector<std::string> words;
  for (Count divisor = multiple_of;
       divisor <= std::min(number, limits::kTrainedMicroBatches) && words.size() < kMostListed;
       divisor += multiple_of) {
    if (number % divisor == 0) words.push_back(std::to_string(divisor));
  }
  return join(words, ", ");
}

void check_training(const Run& run) {
  const Step& step = run.step;
  const Training& training = run.training;
  if (!step.requests.empty() || step.context > 0)
    throw InputError("{}: does not go with --phase train; give --batch and --seq",
                     step.context > 0 ? "context" : "requests");
  if (step.logits == Logits::none) throw InputError("logits: training needs those of every token");
  if (bits_of(run.precision.weight_dtype) != bits_of(run.precision.dtype) ||
      run.precision.dtype == DType::int8)
    throw InputError(
        "dtype: no framework trains {} weights in {}; bf16, fp16, fp32 or fp8 for both would work",
        name_of(run.precision.weight_dtype), name_of(run.precision.dtype));
  if (training.reduce_dtype &&
      std::ranges::count(std::array{DType::bf16, DType::fp16, DType::fp32}, *training.reduce_dtype) == 0)
    throw InputError("reduce_dtype: gradients are not summed in {}; bf16, fp16 or fp32 would work",
                     name_of(*training.reduce_dtype));
  for (const Role role : {Role::weights, Role::kv_cache, Role::activations}) {
    if (!run.conditions.placement.homes[role].empty())
      throw InputError("place: {} cannot be placed; of a training step's tensors, only the optimizer's can",
                       name_of(role));
  }
  if (!run.model && training.recompute == Recompute::full && run.file->is_module &&
      run.file->passes.front().step.micro_batches.front().graphs.front().segments.size() == 1)
    throw InputError(
        "recompute: this module has no numbered layers to start again from; none or selective would work");
  if (training.interleave > 1 && run.layout.pp == 1)
    throw InputError("interleave: needs a pipeline; give --pp");
  if (run.model && run.layout.pp * training.interleave > run.model->layers)
    throw InputError(
        "interleave: {} stages of {} chunks are more than the {} layers of {}; up to {} would work",
        run.layout.pp, training.interleave, run.model->layers, run.model->name,
        run.model->layers / run.layout.pp);
}

}  // namespace

void settle_training(Run& run) {
  check_training(run);
  Layout& layout = run.layout;
  const Count batch = run.step.batch;
  if (batch % layout.dp != 0)
    throw InputError("batch: {} sequences cannot be divided among dp {}; {} would work", batch, layout.dp,
                     batch > layout.dp
                         ? fmt::format("{} or {}", batch / layout.dp * layout.dp, round_up(batch, layout.dp))
                         : std::to_string(layout.dp));
  const Count own = batch / layout.dp;
  const Count group = run.training.interleave > 1 ? layout.pp : 1;
  if (own % group != 0)
    throw InputError(
        "batch: an interleaved pipeline takes {} micro-batches at a time, and a replica has {} sequences; {} "
        "would work",
        group, own, round_up(own, group) * layout.dp);
  if (layout.micro_batches == 0) layout.micro_batches = layout.pp > 1 ? own : 1;
  if (own % layout.micro_batches != 0 || layout.micro_batches % group != 0)
    throw InputError("micro_batches: {} {}; these would work: {}", layout.micro_batches,
                     own % layout.micro_batches != 0
                         ? fmt::format("does not divide a replica's {} sequences", own)
                         : fmt::format("is no multiple of the {} interleaved stages", group),
                     divisors_in_words(own, group));
}

TrainingStep build_training_step(const Run& run, const Stack& stack) {
  return TrainingBuilder(run, stack).build();
}

MemoryUse memory_use(const TrainingStep& step) {
  MemoryUse fullest;
  for (std::size_t stage = 0; stage < step.pipelining.stages; ++stage) {
    MemoryUse use;
    MemoryUse gathered;
    Bytes held;
    for (const ScheduledPass& pass : passes_of(shortened(step.pipelining), stage)) {
      const TrainedPart& part = step.kinds[step.parts[pass.part].kind];
      if (!pass.backward) held += part.saved;
      use.activations = max(use.activations, held + part.working);
      if (pass.backward) held -= part.saved;
      if (pass.backward || pass.micro_batch > 0) continue;
      use.weights += part.state.weights;
      use.gradients += part.state.gradients;
      use.optimizer += part.state.optimizer;
      if (part.gathered.total() > gathered.total()) gathered = part.gathered;
    }
    use.activations *= 1 + step.allocator_slack;
    use.weights += gathered.weights;
    use.gradients += gathered.gradients;
    if (use.total() > fullest.total()) fullest = use;
  }
  return fullest;
}

}  // namespace tilesim
