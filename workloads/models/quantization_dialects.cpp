#include "workloads/models/quantization_dialects.hpp"

#include <algorithm>

#include "support/limits.hpp"

namespace tilesim {
namespace {

DType integer_type(const Config& config, std::string_view key) {
  const Count bits = config.count(key, 4);
  if (bits != 4 && bits != 8)
    throw InputError("{}: {}-bit integers are not modelled; 4 and 8 are", key, bits);
  return bits == 4 ? DType::int4 : DType::int8;
}

// -1 stands for a whole channel.
Count group_of(const Config& config, Count otherwise) {
  const Count group = config.count("group_size", otherwise);
  if (group < -1 || group > limits::kWidth)
    throw InputError("group_size: must be from 1 to {}, or -1 for a whole channel", limits::kWidth);
  return std::max<Count>(group, 0);
}

DType fp8_type(const Config& config, std::string_view block_key) {
  if (!config.has(block_key)) return DType::fp8;
  if (config.text(block_key) == "128,128") return DType::fp8_block;
  throw InputError("{}: blocks of {} are not modelled; 128 x 128 are", block_key, config.text(block_key));
}

DType compressed_type(const Config& operand) {
  if (operand.text("type") != "float") return integer_type(operand, "num_bits");
  const Count bits = operand.count("num_bits");
  if (bits == 8) return fp8_type(operand, "block_structure");
  if (bits == 4) return operand.count("group_size") == 32 ? DType::mxfp4 : DType::nvfp4;
  throw InputError("num_bits: {}-bit floats are not modelled; 4 and 8 are", bits);
}

Scheme compressed_group(const Config& group) {
  const Config weights = group.table("weights");
  if (weights.empty()) throw InputError("weights: is needed");
  Scheme scheme{compressed_type(weights), {}, group_of(weights, 0), !weights.flag("symmetric", true)};
  if (const Config inputs = group.table("input_activations"); !inputs.empty()) {
    const DType type = compressed_type(inputs);
    if (type == DType::int4) throw InputError("input_activations: int4 arithmetic is not modelled");
    scheme.activations = type == DType::fp8_block ? DType::fp8 : type;
  }
  return scheme;
}

Scheme model_optimizer(const Config& config) {
  const std::string algorithm = lower(config.text("quant_algo"));
  if (algorithm == "mixed_precision") return {};
  if (algorithm == "nvfp4" || algorithm == "nvfp4_awq") return {DType::nvfp4, DType::nvfp4};
  if (algorithm == "w4a16_nvfp4") return {DType::nvfp4};
  if (algorithm == "fp8" || algorithm == "fp8_per_channel_per_token") return {DType::fp8, DType::fp8};
  if (algorithm == "fp8_block_scales") return {DType::fp8_block, DType::fp8};
  if (algorithm == "fp8_pb_wo") return {DType::fp8_block};
  if (algorithm.starts_with("w8a8_sq")) return {DType::int8, DType::int8};
  const Count group = group_of(config, 128);
  if (algorithm == "w4a16_awq") return {DType::int4, {}, group, config.flag("has_zero_point")};
  if (algorithm == "w4a8_awq") return {DType::int4, DType::fp8, group, config.flag("has_zero_point")};
  throw InputError("quant_algo: '{}' is not modelled", config.text("quant_algo"));
}

// It stores zero points even where they are all the same.
Scheme gptq_scheme(const Config& config, const Scheme& otherwise) {
  if (config.count("bits") >= 16) return {};
  return {config.has("bits") ? integer_type(config, "bits") : otherwise.weights,
          {},
          group_of(config, otherwise.group),
          true};
}

// A group has a 16-bit scale and a 16-bit offset.
Scheme mlx_scheme(const Config& config) {
  const std::string mode = lower(config.text("mode"));
  if (mode == "mxfp4" || mode == "nvfp4") return {parse_name<DType>(mode)};
  if (!mode.empty() && mode != "affine")
    throw InputError("mode: '{}' is not modelled; affine, mxfp4 and nvfp4 are", mode);
  return {.weights = integer_type(config, "bits"), .group = group_of(config, 64), .scale_bits = 32};
}

// Four bits index a table, and a block of 64 has a scale in FP32, or in 8 bits if that is quantised too.
Scheme bitsandbytes_scheme(const Config& config) {
  if (config.flag("load_in_8bit")) return {DType::int8, DType::int8};
  if (!config.flag("load_in_4bit")) throw InputError("load_in_4bit: it or load_in_8bit is needed");
  return {
      .weights = DType::int4, .group = 64, .scale_bits = config.flag("bnb_4bit_use_double_quant") ? 8 : 32};
}

// Model Optimizer names the format, and compressed-tensors describes it as it does an operand.
std::optional<DType> kv_cache_type(const Config& config) {
  for (const char* key : {"kv_cache_quant_algo", "kv_cache_scheme"}) {
    if (const Config scheme = config.table(key); !scheme.empty())
      return at_place(key, [&] { return compressed_type(scheme); });
    if (config.has(key) && lower(config.text(key)) != "none")
      return at_place(key, [&] { return parse_name<DType>(config.text(key), "format"); });
  }
  return std::nullopt;
}

}  // namespace

Recipe::Recipe(const Config& config) : kv_cache(kv_cache_type(config)) {
  const std::string method = lower(config.text("quant_method"));
  // A checkpoint may quantise its KV cache alone.
  if (kv_cache && !config.has("quant_algo") && config.table("config_groups").empty() &&
      (method.empty() || method == "compressed-tensors" || method.starts_with("modelopt")))
    return;
  for (const auto* key :
       {"modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules", "llm_int8_skip_modules"}) {
    const std::vector<std::string> entries = config.list(key);
    add_list(key, entries, method == "awq" ? Matching::substring : Matching::parts,
             std::vector<Scheme>(entries.size()));
  }
  read_dialect(config, method);
}

void Recipe::read_dialect(const Config& config, const std::string& method) {
  if (method == "awq") {
    usual_ = {integer_type(config, "bits"), {}, group_of(config, 128), config.flag("zero_point", true)};
  } else if (method == "gptq") {
    read_gptq(config);
  } else if (method == "fp8" || method == "fbgemm_fp8") {
    usual_ = {fp8_type(config, "weight_block_size"), DType::fp8};
  } else if (method == "mxfp4") {
    usual_ = {DType::mxfp4};
  } else if (method == "bitsandbytes" || config.has("load_in_4bit") || config.has("load_in_8bit")) {
    usual_ = bitsandbytes_scheme(config);
    notes.emplace_back(
        "bitsandbytes' weights have their own size, but are timed with the stack's integer kernels");
  } else if (config.has("quant_algo")) {
    usual_ = model_optimizer(config);
    add_table("quantized_layers", config.table("quantized_layers"), model_optimizer);
    if (!usual_.weights && config.table("quantized_layers").empty()) read_compressed_tensors(config);
  } else if (method == "compressed-tensors" || method.starts_with("modelopt")) {
    read_compressed_tensors(config);
  } else if (method.empty() && config.has("bits") && config.has("group_size")) {
    read_mlx(config);
  } else if (method.empty()) {
    throw InputError("quant_method: is needed");
  } else {
    throw InputError(
        "quant_method: '{}' is not modelled; awq, gptq, fp8, mxfp4, bitsandbytes, compressed-tensors and "
        "modelopt are",
        method);
  }
}

// A pattern of `dynamic` that begins with a minus leaves its modules alone, and any other changes their bits.
void Recipe::read_gptq(const Config& config) {
  usual_ = gptq_scheme(config, {DType::int4, {}, 128});
  converts_head_ = config.flag("lm_head");
  lists_convert_ = false;
  const Config dynamic = config.table("dynamic");
  for (const bool leaves : {true, false}) {
    std::vector<std::string> patterns;
    std::vector<Scheme> schemes;
    for (const std::string& key : dynamic.members()) {
      const Config changes = dynamic.table(key);
      if (key.starts_with("-:") != leaves || (!leaves && changes.empty())) continue;
      patterns.push_back(leaves || key.starts_with("+:") ? key.substr(2) : key);
      schemes.push_back(leaves ? Scheme{}
                               : at_place("dynamic", [&] { return gptq_scheme(changes, usual_); }));
    }
    add_list("dynamic", patterns, Matching::regex, std::move(schemes));
  }
  add_table("extra_config", config.table("extra_config"),
            [&](const Config& changes) { return gptq_scheme(changes, usual_); });
  const std::vector<std::string> only = config.list("modules_in_block_to_quantize");
  add_list("modules_in_block_to_quantize", only, Matching::parts, std::vector(only.size(), usual_));
  if (!only.empty()) usual_ = {};
}

// A target is a name, a pattern, or a class of module.
void Recipe::read_compressed_tensors(const Config& config) {
  const std::string sparsity = config.text("sparsity_config.format");
  if (!sparsity.empty() && sparsity != "dense") {
    throw InputError("sparsity_config: sparse weights ({}) are not modelled", sparsity);
  }
  const Config groups = config.table("config_groups");
  if (groups.empty()) throw InputError("config_groups: is needed");
  for (const std::string& name : groups.members()) {
    const Config group = groups.table(name);
    const std::string place = "config_groups." + name;
    const Scheme scheme = at_place(place, [&] { return compressed_group(group); });
    const std::vector<std::string> targets = group.list("targets");
    if (targets.empty() || std::ranges::count(targets, "Linear") > 0) {
      if (usual_.weights && usual_ != scheme)
        throw InputError("config_groups: several formats are given for every linear layer");
      usual_ = scheme;
    }
    add_list(place, targets, Matching::parts, std::vector(targets.size(), scheme));
    if (std::ranges::count(targets, "Embedding") > 0)
      add_list(place, {"embed_tokens"}, Matching::parts, {scheme});
  }
  converts_head_ = config.has("ignore");
}

// A module's own entry stands beside the common keys, and may be false.
void Recipe::read_mlx(const Config& config) {
  usual_ = mlx_scheme(config);
  converts_head_ = converts_embedding_ = true;
  std::vector<std::string> modules;
  std::vector<Scheme> schemes;
  for (const std::string& key : config.members()) {
    const Config own = config.table(key);
    if (!own.has("bits") && config.text(key) != "false") continue;
    modules.push_back(key);
    schemes.push_back(own.has("bits") ? at_place(key, [&] { return mlx_scheme(own); }) : Scheme{});
  }
  add_list("modules", modules, Matching::parts, std::move(schemes));
}

void Recipe::add_list(std::string_view key, const std::vector<std::string>& entries, Matching matching,
                      std::vector<Scheme> schemes) {
  if (!entries.empty())
    lists_.push_back({at_place(key, [&] { return NamePatterns(entries, matching); }), std::move(schemes)});
}

void Recipe::add_table(std::string_view key, const Config& table,
                       const std::function<Scheme(const Config&)>& read) {
  const std::vector<std::string> modules = table.members();
  std::vector<Scheme> schemes;
  schemes.reserve(modules.size());
  for (const std::string& module : modules)
    schemes.push_back(at_place(fmt::format("{}.{}", key, module), [&] { return read(table.table(module)); }));
  add_list(key, modules, Matching::parts, std::move(schemes));
}

Scheme Recipe::scheme_of(const StoredMatrix& stored) const {
  const bool converted = stored.matrix == Matrix::head
                             ? converts_head_
                             : stored.matrix != Matrix::embedding || converts_embedding_;
  if (!converted && !lists_convert_) return {};
  for (const List& list : lists_) {
    if (const auto entry = list.patterns.find(stored.names)) return list.schemes[*entry];
  }
  return converted ? usual_ : Scheme{};
}

bool Recipe::names_single_experts() const {
  return std::ranges::any_of(lists_, [](const List& list) { return list.patterns.names_single_experts(); });
}

}  // namespace tilesim
