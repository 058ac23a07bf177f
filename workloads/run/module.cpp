#include "workloads/run/module.hpp"

#include "workloads/files/workload_file.hpp"
#include "workloads/ops/collective/collective.hpp"
#include "workloads/passes/fusion.hpp"
#include "workloads/passes/quantise.hpp"
#include "workloads/passes/sharding.hpp"

namespace tilesim {
namespace {

bool was_given(const Run& run, std::string_view key) {
  return std::ranges::count(run.spec.options, key, &Setting::first) > 0;
}

WorkloadFile read_again(const Run& run, Count batch) {
  const WorkloadFile& file = *run.file;
  Conditions unused;
  const bool retyped = was_given(run, "dtype");
  return reread_workload(file, fields_of(unused),
                         {file.sizes.contains("batch") ? batch : 0, was_given(run, "seq") ? run.step.seq : 0,
                          retyped ? std::optional(run.precision.plain.dtype) : std::nullopt});
}

void check_split(const WorkloadFile& file, Count tp) {
  if (tp == 1) return;
  if (file.split_units == 0)
    throw InputError("tp: {} has no pair of layers that devices could share, so only 1 would work",
                     file.name);
  if (file.split_units % tp != 0)
    throw InputError("tp: {} does not divide the heads and widths of {}; a divisor of {} would work", tp,
                     file.name, file.split_units);
}

// A loss is taken over each device's own words, so training never gathers the logits. It sums a few numbers
// for each token, and the backward pass answers that with a sum of the head's input gradients.
void keep_logits_split(OpGraph& graph, Count tokens, const Layout& layout) {
  std::vector<Operator>& ops = graph.segments.back().ops;
  if (ops.empty() || ops.back().component != Component::head || ops.back().output != Output::columns) return;
  ops.back().output = Output::whole;
  const Use losses = graph.add_tensor("losses", Role::activations, {tokens, 3}, DType::fp32);
  const Collective sum{CollectiveKind::all_reduce, losses.bytes, layout.tp, 1, layout.devices()};
  ops.push_back({"head_all_reduce", Component::network, sum, {losses}, {losses}});
}

}  // namespace

void settle_file(Run& run, const Hardware& hardware) {
  const WorkloadFile& file = *run.file;
  Step& step = run.step;
  const ShardedStep& saved = file.passes.front().step;
  if (step.phase == Phase::train &&
      (file.passes.size() > 1 || saved.stages.size() > 1 || saved.layout.devices() > 1))
    throw InputError("phase: only a file of one graph on one device can be trained; --dp then adds replicas");
  check_split(file, run.layout.tp);
  // A fixed batch is that of one pass.
  const Count passes =
      run.layout.dp * (step.phase == Phase::train ? std::max<Count>(1, run.layout.micro_batches) : 1);
  const auto own = [&](const char* key) {
    return file.sizes.contains(key) ? file.sizes.find(key)->second : 1;
  };
  if (was_given(run, "batch") && !file.sizes.contains("batch"))
    throw InputError("batch: is fixed in {}, or was exported so; export it with that dimension dynamic",
                     file.name);
  if (!was_given(run, "batch")) step.batch = own("batch") * passes;
  if (!was_given(run, "seq")) step.seq = own("seq");
  if (!step.dtype && !file.needs.arithmetic.empty()) step.dtype = file.needs.arithmetic.front().second;
  run.precision = resolve_precision(Quantization{}, {step.dtype, step.weight_dtype}, hardware);
  step.dtype = run.precision.dtype;
  step.weight_dtype = run.precision.weight_dtype;
}

OpGraph module_graph(const Run& run, Count batch, const Layout& layout, Fusion fusion, const Stack& stack) {
  const auto graph_in = [](const WorkloadFile& file) {
    return file.passes.front().step.micro_batches.front().graphs.front();
  };
  if (!run.file->is_module) return graph_in(*run.file);
  OpGraph graph = graph_in(read_again(run, batch));
  if (const LinearFormat format = run.precision.format_of(Module::ffn); bits_of(format.weight_dtype) < 16)
    quantise(graph, format);
  if (run.step.phase == Phase::train && layout.tp > 1) keep_logits_split(graph, batch * run.step.seq, layout);
  shard_graph(graph, layout, 1);
  fusion.chains = !stack.spells_out;
  if (run.step.fusion) fuse(graph, fusion);
  return graph;
}

}  // namespace tilesim
