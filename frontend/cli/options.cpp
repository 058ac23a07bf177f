#include "frontend/cli/options.hpp"

#include <algorithm>

namespace tilesim::cli {
namespace {

std::string_view placeholder_of(const Field& field) {
  if (field.key == "place") return "ROLE=LEVEL[:SHARE]";
  if (field.key == "prefetch" || field.key == "memory_reserve") return "SIZE";
  if (field.key == "pattern") return "PATTERN";
  if (field.key == "arrivals") return "FILE";
  if (field.key == "max_ttft" || field.key == "max_tpot") return "TIME";
  return field.quoted ? "NAME" : "N";
}

// The defaults that depend on the model, device or stack.
std::string default_of(const Field& field) {
  if (field.key == "dtype") return "the config's, else bf16";
  if (field.key == "weight_dtype") return "the config's, else --dtype";
  if (field.key == "reduce_dtype") return "the weights'";
  if (field.key == "kv_dtype") return "the config's, else 16 bits";
  if (field.key == "launch" || field.key == "memory_reserve") return "the stack's";
  if (std::ranges::count(names("max_batch", "max_batch_tokens", "memory_fraction", "prefix_cache"),
                         field.key) > 0)
    return "the stack's";
  return field.print();
}

// A run's keys are flags too, so that they are described and checked in one place.
Option job_option(const Field& field) {
  Option option{"--" + field.key, placeholder_of(field), std::string(field.meaning)};
  std::ranges::replace(option.name, '_', '-');
  option.heading = is_training_key(field.key) ? "Training" : "Workload";
  option.choices = choices_of(field.key);
  if (option.help.starts_with(option.value)) option.help.erase(0, option.value.size() + 2);
  if (field.key.ends_with("dtype")) option.help += ": " + join(option.choices, ", ");
  if (const std::string usual = default_of(field); !usual.empty()) option.help += " (default: " + usual + ')';
  if (field.key == "pattern" || field.key == "arrivals") option.names = Names::file;
  if (field.key == "drafter") option.names = Names::model;
  if (field.key == "prefill_hw") option.names = Names::device;
  if (field.key == "place") option.takes = Takes::one_each;
  option.store = [key = field.key](Arguments& arguments, const std::string& text) {
    if (!arguments.options.empty() && arguments.options.back().first == key) {
      arguments.options.back().second += ',' + text;
    } else {
      arguments.options.emplace_back(key, text);
    }
  };
  return option;
}

}  // namespace

Option text_option(const char* name, const char* value, std::string help, std::string Arguments::*member,
                   Names names) {
  return {name, value, std::move(help),
          [member](Arguments& arguments, const std::string& text) { arguments.*member = text; }, names};
}

Option list_option(const char* name, const char* value, std::string help,
                   std::vector<std::string> Arguments::*member, Names names, Takes takes) {
  const auto store = [member](Arguments& arguments, const std::string& text) {
    (arguments.*member).push_back(text);
  };
  return {name, value, std::move(help), store, names, {}, takes};
}

Option count_option(const char* name, std::string help, Count Arguments::*member, Count least, Count most) {
  return {name, "N", std::move(help), [=](Arguments& arguments, const std::string& text) {
            const Count count = arguments.*member = parse_count(text);
            if (count < least || count > most)
              throw InputError("must be from {} to {}, not {}", least, most, count);
          }};
}

Option switch_option(const char* name, std::string help, bool Arguments::*member) {
  return {name, "", std::move(help),
          [member](Arguments& arguments, const std::string& text) { arguments.*member = parse_flag(text); }};
}

Option required(Option option) {
  option.required = true;
  return option;
}

Option one_of(std::vector<std::string> choices, Option option) {
  option.choices = std::move(choices);
  return option;
}

std::vector<std::string> choices_of(std::string_view key) {
  if (key == "phase") return choices_of<Phase>();
  if (key == "routing") return choices_of<Routing>();
  if (key == "attention") return choices_of<AttentionAlgorithm>();
  if (key == "kv_reserve") return choices_of<KvReserve>();
  if (key == "logits") return choices_of<Logits>();
  if (key == "launch") return choices_of<LaunchMode>();
  if (key == "cache") return choices_of<CacheState>();
  if (key == "detail") return choices_of<Detail>();
  if (key == "fusion" || key == "causal" || key == "absorbed" || key == "stream_k" || key == "gated" ||
      key == "split_keys" || key == "prefix_cache" || key == "step_cache" || key == "stagger" ||
      key == "sequence_parallel")
    return {"on", "off"};
  if (key == "cp_method") return choices_of<ContextMethod>();
  if (key == "recompute") return choices_of<Recompute>();
  if (key == "optimizer") return choices_of<Optimizer>();
  if (key == "reduce_dtype") return {"bf16", "fp16", "fp32"};
  if (key == "router") return choices_of<Router>();
  if (key == "metric") return choices_of<ServingMetric>();
  if (key == "exchange") return {"auto", "low_latency", "bulk", "all_to_all"};
  if (key == "gate") return {"head", "channel"};
  if (key == "state_dtype") return {"fp32", "bf16", "fp16"};
  if (key == "pattern") return {"causal", "dense"};
  if (key == "place") {
    return {"weights=", "kv_cache=", "activations=", "optimizer="};
  }
  std::vector<std::string> types;
  for (const DType type : all_values<DType>()) {
    if ((key == "dtype" && std::ranges::count(kArithmeticTypes, type) > 0) ||
        (key == "weight_dtype" && type != DType::fp64) ||
        (key == "kv_dtype" && type != DType::fp64 && type != DType::fp8_block))
      types.emplace_back(name_of(type));
  }
  return types;
}

std::vector<std::string> single_ops() {
  std::vector<std::string> ops = known_ops();
  std::erase_if(ops, runs_model);
  return ops;
}

Option hw_option() {
  return text_option("--hw", "H", "the device: a preset (see hw list) or a TOML file", &Arguments::hardware,
                     Names::device);
}

Option set_option() {
  return list_option(
      "--set", "KEY=VALUE",
      "change a figure that a show command lists: l2.capacity=100MiB, hbm.bandwidth=x1.5, "
      "model.kv_heads=8, stack.launch.host=5us, profile.memory.sustained=0.9, node.latency=1us",
      &Arguments::set, Names::figure);
}

Option map_option() {
  return list_option("--map", "OP.KEY=VALUE",
                     "pin a kernel's tile_m, tile_n, tile_k, stages, split (split-K), cluster, raster or "
                     "stream_k, such as qkv_proj.tile_m=64",
                     &Arguments::map, Names::nothing);
}

Option format_option() {
  return one_of(choices_of<Format>(),
                text_option("--format", "FORMAT", "table (the default), json or csv", &Arguments::format));
}

Option report_option() {
  return text_option("--report", "FILE", "write a self-contained HTML report", &Arguments::report,
                     Names::file);
}

Option overwrite_option() {
  return switch_option("--overwrite", "let an output replace an existing file, unless that file is an input",
                       &Arguments::overwrite);
}

Option stack_version_option() {
  return text_option("--stack-version", "V",
                     "the stack's release, where releases differ (default: the latest)",
                     &Arguments::stack_version);
}

Options setup_options() {
  return listed(
      text_option("--stack", "S", "the software: a preset (see stack list) or a TOML file", &Arguments::stack,
                  Names::stack),
      stack_version_option(),
      text_option("--system", "S",
                  "the interconnect: a preset (see system list), a TOML file or a SimGrid platform",
                  &Arguments::system, Names::system),
      text_option("--profile", "P",
                  "the device's fitted parameters: a preset (see profile list) or a file from calibrate",
                  &Arguments::profile, Names::profile),
      set_option());
}

Option model_option() {
  return text_option(
      "--model", "M",
      "the model: a preset (see model list), a config.json, its folder, or a cached Hugging Face id",
      &Arguments::model, Names::model);
}

Options model_options() {
  return listed(
      model_option(),
      switch_option("--layer",
                    "simulate only one layer, of the commonest kind, with its weights not yet cached",
                    &Arguments::layer),
      text_option("--requests", "FILE", "a mixed batch: a CSV file with seq and context for each sequence",
                  &Arguments::requests, Names::file),
      key_options());
}

Options workload_options() {
  return listed(model_options(),
                text_option("--workload", "FILE", "a JSON file of operators, in place of --model",
                            &Arguments::workload, Names::file));
}

Options key_options(std::initializer_list<std::string_view> only) {
  Run run{.op = "step"};
  const Fields fields = fields_of(run);
  Options options;
  options.reserve(fields.all().size());
  for (const Field& field : fields.all()) {
    if (std::empty(only) || std::ranges::count(only, field.key) > 0) options.push_back(job_option(field));
  }
  return options;
}

Options serving_options(bool with_shared) {
  Run step{.op = "step"};
  Run served{.op = kServeOp, .step = {.routing = Routing::typical}};
  const Fields shared = fields_of(step);
  const Fields fields = fields_of(served);
  Options options;
  for (const Field& field : fields.all()) {
    const bool own = shared.find(field.key) == nullptr;
    if (own || with_shared) options.push_back(job_option(field));
    if (own) options.back().heading = "Server";
  }
  return options;
}

Options output_options() {
  Options options = listed(
      format_option(),
      switch_option("--wide", "list every operator, with its mapping and each level's traffic",
                    &Arguments::wide),
      switch_option("--explain", "say what each kernel waited for, and what shaped it", &Arguments::explain),
      report_option(),
      text_option("--trace", "FILE", "write a timeline for Perfetto", &Arguments::trace, Names::file),
      text_option("--graph", "FILE", "write the operator and task graphs for Graphviz", &Arguments::graph,
                  Names::file),
      text_option("--save-workload", "FILE", "write the operators as a JSON file that --workload reads",
                  &Arguments::save_workload, Names::file),
      text_option("--save-kernels", "FILE",
                  "write a file for --workload in which each operator is declared as its kernels",
                  &Arguments::save_kernels, Names::file),
      overwrite_option());
  for (Option& option : options) option.heading = "Output";
  return options;
}

}  // namespace tilesim::cli
