#include "workloads/run/run.hpp"

#include <algorithm>

#include "support/limits.hpp"
#include "workloads/files/workload_file.hpp"
#include "workloads/ops/attention/pattern_text.hpp"
#include "workloads/ops/registry/registry.hpp"

namespace tilesim {
namespace {

constexpr Bounds kExtent{1, limits::kExtent};
constexpr Bounds kDegree{1, limits::kDevices};

void add_conditions(Fields& fields, Conditions& conditions) {
  fields.add("launch", conditions.launch,
             "how kernels are launched: graph (CUDA graph), eager, or kernel for device time alone");
  fields.add("cache", conditions.cache,
             "state of the on-chip caches at the start: cold, or warm from a previous repeat");
  fields.add(
      {"clock_mhz", "locks the core clock at this many MHz",
       [&conditions](std::string_view text) {
         conditions.clock = Hertz{parse_number(text) * 1e6};
         if (conditions.clock < Hertz{1e6} || conditions.clock > Hertz{1e12})
           throw InputError("must be from 1 to 1000000");
       },
       [&conditions] { return conditions.clock ? fmt::format("{}", conditions.clock.value / 1e6) : ""; },
       false});
  fields.add(
      {"sustained_s", "seconds for which the work repeats, which sets how far the power governor throttles",
       [&conditions](std::string_view text) {
         conditions.sustained.value = parse_number(text);
         if (conditions.sustained < Seconds{1e-9}) throw InputError("must be at least 1e-9");
       },
       [&conditions] { return conditions.sustained ? fmt::format("{}", conditions.sustained.value) : ""; },
       false});
  fields.add("detail", conditions.detail,
             "level of detail: folded (a few cores stand for all), blocks, or steps (every load)");
  add_fields(fields, conditions.placement);
  fields.add(
      {"memory_reserve", "device memory that the runtime keeps for itself",
       [&conditions](std::string_view text) {
         const Bytes size{trim(text) == "0" ? 0 : parse_reading(text, {Dimension{.byte = 1}}).value};
         if (size < Bytes{} || size > Bytes{1e18}) throw InputError("must be from 0 to 1000 PB");
         conditions.memory_reserve = size;
       },
       [&conditions] { return conditions.memory_reserve ? exact_text(*conditions.memory_reserve) : ""; }});
}

void add_batch_keys(Fields& fields, Step& step) {
  fields.add("phase", step.phase,
             "prefill, decode (one token), generate (a prefill and its decodes) or train (one step)");
  fields.add("batch", step.batch, kExtent, "batch size, in sequences");
  fields.add("seq", step.seq, kExtent,
             "tokens in each sequence: the new ones in a prefill; in decode, the context with the new token");
  fields.add("context", step.context, {0, kExtent.high},
             "tokens of each sequence that are already in the KV cache before a prefill");
  fields.add("out_len", step.out_len, kExtent, "output tokens of each sequence in the generate phase");
  fields.add("images", step.images, {0, 1 << 16}, "images in each prompt; their tokens are added to seq");
  fields.add("image_size", step.image_size, {0, 1 << 15},
             "side of each image in pixels; 0 for the model's own size, or else 1024");
}

void add_extent_keys(Fields& fields, Step& step) {
  fields.add("logits", step.logits, "positions for which the LM head computes logits: last, all or none");
  fields.add({"layer_index", "simulates only the layer with this index, counted from 0",
              [&step](std::string_view text) {
                step.layer_index = parse_count(text);
                if (step.layer_index < 0) throw InputError("cannot be negative");
              },
              [&step] { return step.layer_index < 0 ? "" : std::to_string(step.layer_index); }, false});
}

void add_model_keys(Fields& fields, Run& run) {
  Step& step = run.step;
  const bool serves = run.op == kServeOp;
  if (serves) {
    fields.add("seq", step.seq, {1, limits::kServedLength}, "input length: tokens in each prompt");
    fields.add("out_len", step.out_len, {1, limits::kServedLength},
               "output length: tokens generated for each request");
    add_fields(fields, run.load);
  } else {
    add_batch_keys(fields, step);
  }
  fields.add("weight_dtype", step.weight_dtype, "format of the weights (int4 for W4A16)");
  fields.add("kv_dtype", step.kv_dtype, "format of the KV cache");
  fields.add("routing", step.routing,
             "how MoE tokens spread over the experts: uniform, balanced, typical or skewed");
  fields.add("attention", step.attention,
             "attention algorithm: flash (FlashAttention), or standard, which stores the scores");
  fields.add({"window", "tokens in a sliding window on every layer, in place of the model's; 0 for none",
              [&step](std::string_view text) {
                step.window = parse_count(text);
                if (step.window < 0) throw InputError("cannot be negative");
              },
              [&step] { return step.window < 0 ? "" : std::to_string(step.window); }, false});
  add_fields(fields, step.pattern);
  fields.add("kv_reserve", step.kv_reserve,
             "KV cache that a sliding-window layer keeps: its window, or the full context");
  fields.add({"fusion", "kernel fusion, on or off: whether the stack's fusions are applied",
              [&step](std::string_view text) { step.fusion = parse_flag(text); },
              [&step] { return std::string(step.fusion ? "on" : "off"); }});
  if (!serves) add_extent_keys(fields, step);
  fields.add("tp", run.layout.tp, kDegree, "tensor parallelism: devices that share each layer");
  fields.add("pp", run.layout.pp, {1, limits::kStages},
             "pipeline parallelism: stages that the layers are divided among");
  fields.add("dp", run.layout.dp, kDegree, "data parallelism: replicas that share the batch");
  fields.add("ep", run.layout.ep, kDegree,
             "expert parallelism: devices of a pipeline stage that the experts are spread over");
  fields.add("spare_experts", run.layout.spare_experts, {0, limits::kExperts},
             "redundant copies of the busiest experts (EPLB); more are added until ep divides the total");
  fields.add("cp", run.layout.cp, kDegree, "context parallelism: devices that share each sequence");
  fields.add("cp_method", run.layout.cp_method,
             "method of context parallelism: ring (ring attention) or all_to_all (Ulysses)");
  if (serves) return;
  fields.add(
      "micro_batches", run.layout.micro_batches, {0, limits::kTrainedMicroBatches},
      "micro-batches of each replica; 0 for the fastest number, or in pipelined training one per sequence");
  add_fields(fields, run.training, run.layout);
}

// Until its file is known, a run has the keys that any file may take.
void add_file_keys(Fields& fields, Run& run) {
  const bool is_module = !run.file || run.file->is_module;
  const bool trains = !run.file || run.step.phase == Phase::train;
  Fields of_models;
  add_model_keys(of_models, run);
  of_models.add("dtype", run.step.dtype, "format of the matrix products' inputs (fp8 or int8 for W8A8)");
  for (const Field& field : of_models.all()) {
    const auto among = [&](const auto& keys) { return std::ranges::count(keys, field.key) > 0; };
    if ((is_module && among(names("batch", "seq", "dtype", "weight_dtype", "fusion", "tp", "dp"))) ||
        (trains && (is_training_key(field.key) || among(names("phase", "dp", "micro_batches")))))
      fields.add(field);
  }
}

}  // namespace

std::vector<std::string> known_ops() {
  std::vector<std::string> ops;
  for (const OpType* type : operator_types()) {
    if (type->runs_alone) ops.emplace_back(type->name);
  }
  ops.insert(ops.end(), {"layer", "step", "generate", kServeOp});
  return ops;
}

bool runs_model(std::string_view op) {
  return op == "layer" || op == "step" || op == "generate" || op == kServeOp;
}

bool is_collective(std::string_view op) {
  return std::ranges::any_of(operator_types(),
                             [&](const OpType* type) { return type->communicates && type->name == op; });
}

Fields fields_of(Conditions& conditions) {
  Fields fields;
  add_conditions(fields, conditions);
  return fields;
}

Fields fields_of(Run& run, const Settings* only) {
  Fields fields(run.op == kFileOp ? nullptr : only);
  if (run.op == kFileOp) {
    if (!run.file || run.file->is_module || run.step.phase == Phase::train) add_file_keys(fields, run);
    add_conditions(fields, run.conditions);
    return fields;
  }
  if (runs_model(run.op)) {
    add_model_keys(fields, run);
  } else {
    if (const auto ops = known_ops(); std::ranges::count(ops, run.op) == 0)
      throw unknown_name("op", run.op, ops);
    operator_type(run.op).add_keys(fields, run.keys);
  }
  fields.add("dtype", runs_model(run.op) ? run.step.dtype : run.keys.dtype,
             "format of the matrix products' inputs (fp8 or int8 for W8A8)");
  add_conditions(fields, run.conditions);
  if (fields.lacks_some()) return fields_of(run);
  return fields;
}

const std::set<std::string, std::less<>>& run_keys() {
  static const std::set<std::string, std::less<>> keys = [] {
    std::set<std::string, std::less<>> all;
    for (const std::string& op : known_ops()) {
      Run run{.op = op};
      const Fields fields = fields_of(run);
      for (const Field& field : fields.all()) all.insert(field.key);
    }
    return all;
  }();
  return keys;
}

bool is_run_key(std::string_view key) { return run_keys().contains(key); }

}  // namespace tilesim
