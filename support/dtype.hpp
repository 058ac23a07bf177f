// Number formats and what they take to store.
#pragma once

#include "support/names.hpp"
#include "support/units.hpp"

namespace tilesim {

enum class DType { fp64, fp32, tf32, fp16, bf16, fp8, int8, nvfp4, fp8_block, int4, mxfp4, fp6 };
constexpr auto names_of(DType /*unused*/) {
  return names("fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8", "nvfp4", "fp8_block", "int4", "mxfp4",
               "fp6");
}

// "bf16" for "bfloat16" or "torch.bfloat16". Throws InputError for a format that is not one of ours.
std::string own_name(DType /*unused*/, std::string_view word);

// The formats that products are computed in. The rest only store weights.
inline constexpr std::array kArithmeticTypes = {DType::fp32, DType::tf32,  DType::fp16,
                                                DType::bf16, DType::fp8,   DType::int8,
                                                DType::fp6,  DType::nvfp4, DType::mxfp4};

constexpr Count bits_of(DType type) {
  constexpr EnumArray<DType, Count> kBits{{64, 32, 32, 16, 16, 8, 8, 4, 8, 4, 4, 6}};
  return kBits[type];
}

// What an operand takes of a matrix unit's lanes, which come in powers of two.
constexpr Count lane_bits(DType type) { return type == DType::fp6 ? 8 : bits_of(type); }

// With the scales that the format itself fixes. One scale per channel or tensor is too little to count.
constexpr Bytes element_size(DType type) {
  const double payload = static_cast<double>(bits_of(type)) / 8;
  if (type == DType::nvfp4) return {payload + 1.0 / 16};
  if (type == DType::mxfp4 || type == DType::fp6) return {payload + 1.0 / 32};
  if (type == DType::fp8_block) return {payload + 4.0 / (128 * 128)};
  return {payload};
}

// Below 16 bits, tensors between operators stay 16-bit.
constexpr DType activation_type(DType arithmetic) {
  return bits_of(arithmetic) < 16 ? DType::bf16 : arithmetic;
}

}  // namespace tilesim
