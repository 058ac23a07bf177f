// The dialects of quantization_config.
#include <algorithm>
#include <cctype>
#include <set>

#include "support/limits.hpp"
#include "workloads/models/import.hpp"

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

Quantization compressed_group(const Config& group) {
  const Config weights = group.table("weights");
  if (weights.empty()) throw InputError("weights: is needed");
  Quantization scheme{compressed_type(weights), {}, group_of(weights, 0), !weights.flag("symmetric", true)};
  if (const Config inputs = group.table("input_activations"); !inputs.empty()) {
    const DType type = compressed_type(inputs);
    if (type == DType::int4) throw InputError("input_activations: int4 arithmetic is not modelled");
    scheme.activations = type == DType::fp8_block ? DType::fp8 : type;
  }
  return scheme;
}

Quantization compressed_tensors(const Config& config) {
  const std::string sparsity = config.text("sparsity_config.format");
  if (!sparsity.empty() && sparsity != "dense") {
    throw InputError("sparsity_config: sparse weights ({}) are not modelled", sparsity);
  }
  const Config groups = config.table("config_groups");
  if (groups.empty()) throw InputError("config_groups: is needed");
  Quantization first;
  for (const std::string& name : groups.members()) {
    const Quantization scheme =
        at_place("config_groups." + name, [&] { return compressed_group(groups.table(name)); });
    if (!first.weights) first = scheme;
    if (scheme.weights != first.weights || scheme.activations != first.activations) {
      throw InputError("config_groups: several formats in one model are not modelled");
    }
  }
  return first;
}

Quantization model_optimizer(const Config& config) {
  const std::string algorithm = lower(config.text("quant_algo"));
  if (algorithm.empty()) return compressed_tensors(config);
  if (algorithm == "nvfp4" || algorithm == "nvfp4_awq") return {DType::nvfp4, DType::nvfp4};
  if (algorithm == "fp8" || algorithm == "fp8_per_channel_per_token") return {DType::fp8, DType::fp8};
  if (algorithm == "fp8_block_scales") return {DType::fp8_block, DType::fp8};
  if (algorithm == "fp8_pb_wo") return {DType::fp8_block};
  if (algorithm.starts_with("w8a8_sq")) return {DType::int8, DType::int8};
  const Count group = group_of(config, 128);
  if (algorithm == "w4a16_awq") return {DType::int4, {}, group, config.flag("has_zero_point")};
  if (algorithm == "w4a8_awq") return {DType::int4, DType::fp8, group, config.flag("has_zero_point")};
  throw InputError("quant_algo: '{}' is not modelled", config.text("quant_algo"));
}

Quantization scheme_of(const Config& config) {
  const std::string method = lower(config.text("quant_method"));
  if (method == "awq") {
    return {integer_type(config, "bits"), {}, group_of(config, 128), config.flag("zero_point", true)};
  }
  if (method == "gptq") {
    return {integer_type(config, "bits"), {}, group_of(config, 128), !config.flag("sym", true)};
  }
  if (method == "fp8" || method == "fbgemm_fp8") return {fp8_type(config, "weight_block_size"), DType::fp8};
  if (method == "mxfp4") return {DType::mxfp4};
  if (method == "compressed-tensors") return compressed_tensors(config);
  if (method.starts_with("modelopt") || config.has("quant_algo")) return model_optimizer(config);
  if (method.empty()) throw InputError("quant_method: is needed");
  throw InputError(
      "quant_method: '{}' is not modelled; awq, gptq, fp8, mxfp4, compressed-tensors and modelopt are",
      method);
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

bool names_any(std::string_view pattern, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return pattern.find(word) != std::string_view::npos; });
}

// The modules that a name, glob or regular expression in a list of exclusions falls in.
std::vector<Module> modules_named(std::string_view pattern) {
  pattern = pattern.substr(0, pattern.find_last_not_of(".*$\\") + 1);
  const bool never_converted = pattern.ends_with("gate") || names_any(pattern, {"router", "norm", "bias"});
  if (never_converted || names_any(pattern, {"vis", "audio", "projector", "mtp"})) return {};
  if (names_any(pattern, {"attn", "attention"})) return {Module::attention};
  if (names_any(pattern, {"shared_expert"})) return {Module::shared_experts};
  if (names_any(pattern, {"experts", "sparse_moe"})) return {Module::experts};
  if (pattern.ends_with("mlp")) return {Module::ffn, Module::shared_experts, Module::experts};
  if (names_any(pattern, {"mlp", "up_proj", "down_proj", "gate_proj"})) return {Module::ffn};
  if (names_any(pattern, {"q_proj", "k_proj", "v_proj", "o_proj"})) return {Module::attention};
  if (pattern.empty() || std::isdigit(static_cast<unsigned char>(pattern.back())) == 0) return {};
  return {Module::attention, Module::ffn, Module::shared_experts, Module::experts};
}

constexpr Count kEveryLayer = -1;

Count layer_named(std::string_view pattern) {
  const std::size_t layers = pattern.find("layers");
  if (layers == std::string_view::npos) return kEveryLayer;
  const std::size_t at = pattern.find_first_not_of("\\.", layers + 6);
  if (at == std::string_view::npos || std::isdigit(static_cast<unsigned char>(pattern[at])) == 0) {
    return kEveryLayer;
  }
  const std::string_view digits = pattern.substr(at, pattern.find_first_not_of("0123456789", at) - at);
  return parse_count(digits);
}

bool has_module(const Model& model, Count layer, Module module) {
  if (layer >= model.layers) return false;
  const bool experts = layer_kind(model, layer).experts;
  if (module == Module::shared_experts) return experts && model.experts.shared_intermediate > 0;
  return module == Module::attention || experts == (module == Module::experts);
}

// The layers in which a module's first and last projections are left unquantised.
struct Exclusions {
  std::set<Count> inputs;
  std::set<Count> outputs;
};

void leave_unconverted(const std::vector<std::string>& patterns, Model& model) {
  EnumArray<Module, Exclusions> excluded;
  for (const std::string& pattern : patterns) {
    const bool output = names_any(pattern, {"o_proj", "down"});
    const bool input =
        names_any(pattern, {"up", "q_", "k_", "v_"}) || (!output && names_any(pattern, {"_proj"}));
    for (const Module module : modules_named(pattern)) {
      if (input || !output) excluded[module].inputs.insert(layer_named(pattern));
      if (output || !input) excluded[module].outputs.insert(layer_named(pattern));
    }
  }
  for (const Module module : all_values<Module>()) {
    Count present = 0;
    Count left = 0;
    for (Count layer = 0; layer < model.layers; ++layer) {
      if (!has_module(model, layer, module)) continue;
      for (const auto* layers : {&excluded[module].inputs, &excluded[module].outputs}) {
        ++present;
        left += layers->contains(layer) || layers->contains(kEveryLayer) ? 1 : 0;
      }
    }
    const bool converted = 2 * left <= present;
    model.quantization.converted[module] = converted;
    if (left == 0 || left == present) continue;
    model.notes.push_back(
        fmt::format("the checkpoint quantises only part of its {} weights; all are taken as {}",
                    name_of(module), converted ? "quantised" : "16-bit"));
  }
}

}  // namespace

void import_quantization(const Config& quantization, Model& model) {
  // A checkpoint may quantise its KV cache alone.
  const std::optional<DType> kv_cache = kv_cache_type(quantization);
  const std::string method = lower(quantization.text("quant_method"));
  const bool cache_only =
      kv_cache && !quantization.has("quant_algo") && quantization.table("config_groups").empty() &&
      (method.empty() || method == "compressed-tensors" || method.starts_with("modelopt"));
  model.quantization = cache_only ? Quantization{} : scheme_of(quantization);
  model.quantization.kv_cache = kv_cache;
  std::vector<std::string> patterns;
  for (const auto* key : {"modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules"}) {
    for (std::string& pattern : quantization.list(key)) patterns.push_back(std::move(pattern));
  }
  leave_unconverted(patterns, model);
  if (quantization.flag("lm_head"))
    model.notes.emplace_back("the checkpoint's quantised head is taken as 16-bit");
}

}  // namespace tilesim
