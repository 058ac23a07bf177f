// The number formats of one run, settled from the user's choices, the checkpoint and the device.
#pragma once

#include <string>
#include <vector>

#include "hw_models/devices/hardware.hpp"

namespace tilesim {

// The groups of linear layers that a checkpoint may quantise or leave alone.
enum class Module { attention, ffn, shared_experts, experts };
constexpr auto names_of(Module /*unused*/) { return names("attention", "ffn", "shared_experts", "experts"); }

struct Quantization {
  std::optional<DType> weights;
  std::optional<DType> activations;
  Count group = 0;          // integer weights that share a 16-bit scale; 0 for a whole channel
  bool zero_point = false;  // each group has one too, as wide as a weight
  EnumArray<Module, bool> converted{{true, true, true, true}};
  std::optional<DType> kv_cache = {};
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
};

// As constructed, everything is bf16.
struct Precision {
  DType dtype = DType::bf16;
  DType weight_dtype = DType::bf16;
  DType kv_dtype = DType::bf16;
  DType attention_dtype = DType::bf16;
  Bytes weight_size{2};
  Count scale_block = 0;  // the side of the weights that share a scale; 0 where a shard may cut anywhere
  EnumArray<Module, bool> converted{{true, true, true, true}};
  LinearFormat plain;  // of what is never quantised: embedding, router, head, norms, biases and row operators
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
