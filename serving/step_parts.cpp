#include "serving/step_parts.hpp"

#include "workloads/models/transformer.hpp"

namespace tilesim::serving {
namespace {

StepCost cost_as_one_stage(Run run, Setup setup, const Model& model) {
  run.model = model;
  run.layout.pp = run.layout.micro_batches = 1;
  if (model.experts.count == 0) std::tie(run.layout.ep, run.layout.spare_experts) = std::pair(1, 0);
  setup.stack.step_host = setup.stack.serving.sequence_host = {};
  return {std::move(run), std::move(setup)};
}

// A drafter has the formats of its own checkpoint, unless it is a layer of its target's.
Run drafter_run(Run run, const Model& drafter) {
  if (drafter.draft != Draft::mtp) run.step.dtype = run.step.weight_dtype = std::nullopt;
  run.conditions.pins.clear();
  return run;
}

void add_operator(StepParts& parts, StepPart part, const OpResult& op, double times) {
  parts.metrics[part].add(op.metrics, times);
  parts.times[part] += op.metrics.time * times;
  // An operator is one call of the engine's Python, however many kernels it has.
  parts.launches[part] += op.count * times;
}

std::map<std::string, Bytes, std::less<>> bytes_by_operator(const ShardedStep& step) {
  std::map<std::string, Bytes, std::less<>> sizes;
  for (const Segment& segment : step.micro_batches.front().graphs.front().segments) {
    for (const Operator& op : segment.ops) sizes[op.name] += compulsory_bytes(op);
  }
  return sizes;
}

}  // namespace

StepSimulator::StepSimulator(const Run& run, const Setup& setup, const std::optional<Drafting>& drafting)
    : layout_(run.layout),
      draft_tokens_(drafting ? drafting->tokens : 0),
      model_(cost_as_one_stage(run, setup, run.model.value())) {
  if (drafting) {
    at_place("drafter", [&] {
      drafter_ = cost_as_one_stage(drafter_run(run, drafting->drafter), setup, drafting->drafter);
    });
  }
  sort_operators();
}

// An operator follows the tokens if it moves the same bytes, however they are divided into sequences.
void StepSimulator::sort_operators() {
  constexpr Count kTokens = 32;
  const std::vector<Sequences> prompts{{2, kTokens / 2, kTokens / 2}};
  auto decoding = bytes_by_operator(model_.graphs(on_every_rank({{kTokens, 1, 2 * kTokens}})));
  const ShardedStep step = model_.graphs(on_every_rank(prompts));
  auto prefilling = bytes_by_operator(step);
  auto alone = bytes_by_operator(model_.graphs({{1, kTokens, kTokens}}));
  const std::vector<Segment>& segments = step.micro_batches.front().graphs.front().segments;
  for (const Segment& segment : segments) {
    for (const Operator& op : segment.ops) {
      const Bytes own = prefilling[op.name];
      if (std::abs(decoding[op.name] / own - 1) > 1e-9 && op.component != Component::embedding) {
        if (&segment == &segments.back()) parts_[op.name] = StepPart::head;
      } else if (op.type().communicates) {
        parts_[op.name] = StepPart::collectives;
      } else {
        const bool pooled = layout_.dp > 1 && op.component == Component::ffn && alone[op.name] != own;
        parts_[op.name] = pooled ? StepPart::experts : StepPart::layers;
      }
    }
  }
}

std::vector<Sequences> StepSimulator::on_every_rank(std::vector<Sequences> batch) const {
  for (Sequences& equal : batch) equal.count *= layout_.dp;
  return batch;
}

Result StepSimulator::result_of(const std::vector<Sequences>& batch, bool only_decodes) {
  return (only_decodes ? model_.verify(on_every_rank(batch)) : model_(on_every_rank(batch))).result;
}

StepParts StepSimulator::parts_of(const std::vector<Sequences>& batch, bool only_decodes) {
  const Result result = result_of(batch, only_decodes);
  StepParts parts{.clock = result.clock};
  for (const OpResult& op : result.ops) {
    const auto found = parts_.find(op.name);
    add_operator(parts, found == parts_.end() ? StepPart::attention : found->second, op, 1);
  }
  if (layout_.pp > 1) {
    const Run& run = model_.run();
    const Bytes stream =
        element_size(run.precision.plain.dtype) * product(tokens_in(batch), run.model->hidden);
    add_operator(parts, StepPart::stage_sends,
                 model_.send(stream, layout_.stage_devices(), layout_.devices()).ops.front(),
                 as_double(layout_.pp - 1));
  }
  if (!drafter_) return parts;
  // The drafter's first pass catches up with all the step's tokens, and each later one adds a token.
  for (const OpResult& op : (*drafter_)(on_every_rank(batch)).result.ops)
    add_operator(parts, StepPart::drafter, op, 1);
  if (!only_decodes || draft_tokens_ == 1) return parts;
  std::vector<Sequences> single = on_every_rank(batch);
  for (Sequences& equal : single) equal.q_len = 1;
  for (const OpResult& op : (*drafter_)(single).result.ops)
    add_operator(parts, StepPart::drafter, op, as_double(draft_tokens_ - 1));
  return parts;
}

void StepSimulator::forget_kernels() {
  model_.forget_kernels();
  if (drafter_) drafter_->forget_kernels();
}

}  // namespace tilesim::serving
