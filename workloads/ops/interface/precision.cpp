#include "workloads/ops/interface/precision.hpp"

#include <algorithm>

#include "hw_models/devices/hardware_file.hpp"

namespace tilesim {
namespace {

constexpr Count kUsualGroup = 128;

constexpr bool is_integer(DType type) { return type == DType::int8 || type == DType::int4; }

bool is_arithmetic(DType type) { return std::ranges::count(kArithmeticTypes, type) > 0; }

// Narrower weights are widened in the kernel, but nothing narrows a weight, and integer units take no floats.
bool multiplies(DType dtype, DType weight_dtype) {
  if (bits_of(weight_dtype) > bits_of(dtype)) return false;
  if (dtype == DType::int8) return is_integer(weight_dtype);
  if (dtype == DType::fp8) return weight_dtype != DType::int8;
  if (dtype == DType::mxfp4) return weight_dtype == DType::mxfp4;
  return bits_of(dtype) > 8 || !is_integer(weight_dtype);
}

// The arithmetic that takes a weight format as it is stored.
DType native_arithmetic(DType weight_dtype) {
  return weight_dtype == DType::fp8_block ? DType::fp8 : weight_dtype;
}

Bytes weight_size_of(const Scheme& scheme, DType type) {
  if (!is_integer(type) || scheme.group == 0) return element_size(type);
  const Bytes scale{as_double(scheme.scale_bits) / 8};
  return element_size(type) +
         (scale + element_size(type) * (scheme.zero_point ? 1 : 0)) / as_double(scheme.group);
}

// MXFP4's kernels pad their shards, so its blocks bind nothing.
Count scale_block_of(DType weights, Count group) {
  if (weights == DType::fp8_block) return 128;
  return weights == DType::nvfp4 ? 16 : weights == DType::int4 ? group : 0;
}

DType choose_dtype(const Scheme& scheme, const AskedFormats& asked, const Hardware& hardware) {
  if (asked.dtype) return *asked.dtype;
  const std::optional<DType> weights = asked.weight_dtype ? asked.weight_dtype : scheme.weights;
  if (weights && bits_of(*weights) >= 16 && hardware.product_rate(*weights)) return *weights;
  if (weights && scheme.activations && hardware.product_rate(*scheme.activations) &&
      multiplies(*scheme.activations, *weights)) {
    return *scheme.activations;
  }
  return hardware.default_dtype();
}

// It keeps its own arithmetic, unless the user has chosen another that suits it.
LinearFormat format_of(const Scheme& own, const Scheme& main, const Precision& precision,
                       const Hardware& hardware) {
  if (!own.weights) return precision.plain;
  const bool chosen =
      precision.dtype != choose_dtype(main, {}, hardware) && multiplies(precision.dtype, *own.weights);
  const DType dtype = chosen ? precision.dtype : choose_dtype(own, {}, hardware);
  check_formats(dtype, *own.weights);
  return {dtype, *own.weights, weight_size_of(own, *own.weights)};
}

void check_kv_dtype(DType type) {
  if (type == DType::fp64 || type == DType::fp8_block) {
    throw InputError("kv_dtype: a KV cache is not kept in {}", name_of(type));
  }
}

}  // namespace

void check_formats(DType dtype, DType weight_dtype) {
  if (!is_arithmetic(dtype)) {
    std::vector<std::string> known;
    known.reserve(kArithmeticTypes.size());
    for (const DType type : kArithmeticTypes) known.emplace_back(name_of(type));
    throw InputError("dtype: products are not computed in {}{}; choose from {}", name_of(dtype),
                     dtype == DType::fp64 ? "" : ", which is a weight_dtype", join(known, ", "));
  }
  if (!multiplies(dtype, weight_dtype)) {
    throw InputError("weight_dtype: no kernel multiplies {} activations by {} weights; change it or dtype",
                     name_of(dtype), name_of(weight_dtype));
  }
}

Bytes default_weight_size(DType weight_dtype) {
  return weight_size_of({.group = weight_dtype == DType::int4 ? kUsualGroup : 0, .zero_point = true},
                        weight_dtype);
}

Precision resolve_precision(const Quantization& scheme, const AskedFormats& asked, const Hardware& hardware) {
  Precision precision;
  const DType dtype = precision.dtype = choose_dtype(scheme, asked, hardware);
  const DType weights = precision.weight_dtype = asked.weight_dtype.value_or(scheme.weights.value_or(dtype));
  check_formats(dtype, weights);
  require_arithmetic(hardware, dtype);

  const bool as_released = scheme.weights == weights;
  precision.weight_size = as_released ? weight_size_of(scheme, weights) : default_weight_size(weights);
  if (as_released) precision.converted = scheme.converted;
  precision.scale_block = scale_block_of(weights, as_released ? scheme.group : kUsualGroup);

  const DType wide = bits_of(dtype) >= 16 ? dtype : hardware.default_dtype();
  const DType wide_weights = bits_of(weights) >= 16 ? weights : wide;
  precision.plain = {wide, wide_weights, element_size(wide_weights)};
  if (as_released) {
    for (const MatrixRule& rule : scheme.matrices)
      precision.of_rules.push_back(format_of(rule.scheme, scheme, precision, hardware));
  }
  precision.index_dtype = hardware.on_matrix_unit(DType::fp8) ? DType::fp8
                          : bits_of(wide) == 16               ? wide
                                                              : hardware.default_dtype();

  precision.kv_dtype =
      asked.kv_dtype.value_or(scheme.kv_cache.value_or(wide == DType::tf32 ? DType::fp32 : wide));
  check_kv_dtype(precision.kv_dtype);
  const bool narrow = precision.kv_dtype == DType::fp8 && bits_of(dtype) <= 8;
  precision.attention_dtype = narrow && hardware.on_matrix_unit(DType::fp8) ? DType::fp8 : wide;

  if (bits_of(weights) < 16 && bits_of(dtype) >= 16) {
    const DType wanted = as_released ? scheme.activations.value_or(weights) : weights;
    if (const DType native = native_arithmetic(wanted); !hardware.product_rate(native)) {
      precision.notes.push_back(fmt::format("{} has no {} arithmetic, so the {} weights are unpacked to {}",
                                            hardware.name, name_of(wanted), name_of(weights),
                                            name_of(dtype)));
    }
  }
  return precision;
}

}  // namespace tilesim
