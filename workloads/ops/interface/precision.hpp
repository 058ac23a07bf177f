// The number formats of one run, settled from the user's choices, the checkpoint and the device.
#pragma once

#include <string>
#include <vector>

#include "hw_models/devices/hardware.hpp"
#include "support/limits.hpp"

namespace tilesim {

// The groups of linear layers that a checkpoint may quantise or leave alone.
enum class Module { attention, ffn, shared_experts, experts };
constexpr auto names_of(Module /*unused*/) { return names("attention", "ffn", "shared_experts", "experts"); }

// The weight matrices that a checkpoint may store each in its own way.
enum class Matrix {
  q,
  k,
  v,
  o,
  q_down,
  kv_down,
  kv_up,
  index_q,
  index_k,
  mixer_in,
  mixer_gates,
  mixer_out,
  gate,
  up,
  down,
  shared_up,
  shared_down,
  latent,
  experts_up,
  experts_down,
  layer_input,
  embedding,
  head
};
constexpr auto names_of(Matrix /*unused*/) {
  return names("q", "k", "v", "o", "q_down", "kv_down", "kv_up", "index_q", "index_k", "mixer_in",
               "mixer_gates", "mixer_out", "gate", "up", "down", "shared_up", "shared_down", "latent",
               "experts_up", "experts_down", "layer_input", "embedding", "head");
}

// None for those that stay in 16 bits unless a rule names them.
constexpr std::optional<Module> module_of(Matrix matrix) {
  if (matrix <= Matrix::mixer_out) return Module::attention;
  if (matrix <= Matrix::down || matrix == Matrix::layer_input) return Module::ffn;
  if (matrix <= Matrix::latent) return Module::shared_experts;
  return matrix <= Matrix::experts_down ? std::optional(Module::experts) : std::nullopt;
}

// How a matrix is stored and multiplied.
struct Scheme {
  std::optional<DType> weights;  // none for 16 bits
  std::optional<DType> activations;
  Count group = 0;          // integer weights that share a scale; 0 for a whole channel
  bool zero_point = false;  // each group has one too, as wide as a weight
  Count scale_bits = 16;    // of each group, with any offset

  friend bool operator==(const Scheme&, const Scheme&) = default;
};

// A matrix of some layers that departs from its module's scheme.
struct MatrixRule {
  Matrix matrix;
  Count first = 0;
  Count end = limits::kLayers + 1;
  Scheme scheme = {};
};

struct Quantization : Scheme {
  EnumArray<Module, bool> converted{{true, true, true, true}};
  std::optional<DType> kv_cache = {};
  std::vector<MatrixRule> matrices = {};  // the last that applies holds
};

// As the user gave them.
struct AskedFormats {
  std::optional<DType> dtype = {};
  std::optional<DType> weight_dtype = {};
  std::optional<DType> kv_dtype = {};
};

// The operands of one linear layer.
struct LinearFormat {
  DType dtype = DType::bf16;
  DType weight_dtype = DType::bf16;
  Bytes weight_size{2};  // of one weight, with its share of the scales and zero points

  friend bool operator==(const LinearFormat&, const LinearFormat&) = default;
};

// As constructed, everything is bf16.
struct Precision {
  DType dtype = DType::bf16;
  DType weight_dtype = DType::bf16;
  DType kv_dtype = DType::bf16;
  DType attention_dtype = DType::bf16;
  DType index_dtype = DType::bf16;  // of a sparse model's indexer
  Bytes weight_size{2};
  Count scale_block = 0;  // the side of the weights that share a scale; 0 where a shard may cut anywhere
  EnumArray<Module, bool> converted{{true, true, true, true}};
  LinearFormat plain;  // of what is never quantised: embedding, router, head, norms, biases and row operators
  std::vector<LinearFormat> of_rules;  // by `Quantization::matrices`; none if the weights are not as released
  std::vector<std::string> notes;

  LinearFormat format_of(Module module) const {
    return converted[module] ? LinearFormat{dtype, weight_dtype, weight_size} : plain;
  }
};

Precision resolve_precision(const Quantization& scheme, const AskedFormats& asked, const Hardware& hardware);

// Throws InputError unless some kernel multiplies activations of the one format by weights of the other.
void check_formats(DType dtype, DType weight_dtype);

// One weight with its scales, where no checkpoint says otherwise: int4 has a scale and a zero for each 128.
Bytes default_weight_size(DType weight_dtype);

}  // namespace tilesim
