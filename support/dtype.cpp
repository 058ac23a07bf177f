#include "support/dtype.hpp"

#include <algorithm>

namespace tilesim {

std::string own_name(DType /*unused*/, std::string_view word) {
  constexpr std::pair<std::string_view, DType> kOtherNames[] = {{"float64", DType::fp64},
                                                                {"double", DType::fp64},
                                                                {"f64", DType::fp64},
                                                                {"float32", DType::fp32},
                                                                {"float", DType::fp32},
                                                                {"f32", DType::fp32},
                                                                {"tfloat32", DType::tf32},
                                                                {"float16", DType::fp16},
                                                                {"half", DType::fp16},
                                                                {"f16", DType::fp16},
                                                                {"bfloat16", DType::bf16},
                                                                {"float8", DType::fp8},
                                                                {"e4m3", DType::fp8},
                                                                {"e5m2", DType::fp8},
                                                                {"fp8_e4m3", DType::fp8},
                                                                {"fp8_e5m2", DType::fp8},
                                                                {"float8_e4m3", DType::fp8},
                                                                {"float8_e4m3fn", DType::fp8},
                                                                {"float8_e4m3fnuz", DType::fp8},
                                                                {"float8_e5m2", DType::fp8},
                                                                {"mxfp6", DType::fp6},
                                                                {"e3m2", DType::fp6},
                                                                {"e2m3", DType::fp6},
                                                                {"i8", DType::int8}};
  if (word.starts_with("torch.")) word.remove_prefix(word.find('.') + 1);
  for (const auto& [other, type] : kOtherNames) {
    if (word == other) return std::string(name_of(type));
  }
  if (word == "fp4" || word == "float4" || word == "e2m1" || word.starts_with("float4_e2m1"))
    throw InputError("'{}' may be nvfp4 or mxfp4, whose scales differ; name one", word);
  // A format of another width is no slip of the keyboard, so none is suggested for it.
  const auto known = names_of(DType{});
  const std::size_t digits = std::min(word.find_first_of("0123456789"), word.size());
  const auto same_kind = [&](std::string_view name) { return name.starts_with(word.substr(0, digits)); };
  if (digits < word.size() && std::ranges::count(known, word) == 0 && std::ranges::any_of(known, same_kind) &&
      word.find_first_not_of("0123456789", digits) == std::string_view::npos)
    throw InputError("'{}' is not modelled; choose from {}", word, join({known.begin(), known.end()}, ", "));
  return std::string(word);
}

}  // namespace tilesim
