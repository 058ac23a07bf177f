// The operators that stream over rows, with little arithmetic. A new one is a value of RowKind and a line of
// kRowTraits; its threads, load width and instructions an element are a stack's `rows.NAME` keys.
#pragma once

#include <tuple>

#include "support/names.hpp"

namespace tilesim {

enum class RowKind {
  rmsnorm,
  layernorm,
  softmax,
  gelu,
  relu,
  silu_mul,
  add,
  rope,
  kv_write,
  quantize,
  top_k,
  permute,
  combine,
  reduce,
  copy,
  read
};

// Measurements back the kinds up to this one. A result names any later one that it runs.
inline constexpr RowKind kLastMeasuredRow = RowKind::read;

// What it reads, to write `rows` x `cols` elements.
enum class RowForm {
  map,        // as many
  gated,      // twice as many, in one tensor
  binary,     // as many from each of two tensors
  in_place,   // the very ones that it writes
  raw,        // bytes, with no arithmetic
  irregular,  // it gathers, scatters or narrows, so only the operators around it can say
};

struct RowTraits {
  std::string_view name;
  RowForm form = RowForm::map;
  double sfu = 0;  // exponentials and reciprocals an element
  bool norm = false;
  bool alone = form != RowForm::irregular;  // `tilesim kernel` offers it
};

inline constexpr std::array kRowTraits{
    RowTraits{.name = "rmsnorm", .norm = true},
    RowTraits{.name = "layernorm", .norm = true},
    RowTraits{.name = "softmax", .sfu = 1},
    RowTraits{.name = "gelu", .sfu = 1},
    RowTraits{.name = "relu", .alone = false},
    RowTraits{.name = "silu_mul", .form = RowForm::gated, .sfu = 2},
    RowTraits{.name = "add", .form = RowForm::binary},
    RowTraits{.name = "rope", .form = RowForm::in_place},
    RowTraits{.name = "kv_write", .form = RowForm::irregular},
    RowTraits{.name = "quantize", .form = RowForm::irregular},
    RowTraits{.name = "top_k", .form = RowForm::irregular, .sfu = 1},
    RowTraits{.name = "permute", .form = RowForm::irregular},
    RowTraits{.name = "combine", .form = RowForm::irregular},
    RowTraits{.name = "reduce", .form = RowForm::irregular},
    RowTraits{.name = "copy", .form = RowForm::raw},
    RowTraits{.name = "read", .form = RowForm::raw},
};

constexpr const RowTraits& traits_of(RowKind kind) { return kRowTraits[index_of(kind)]; }

inline constexpr auto kRowNames =
    std::apply([](const auto&... traits) { return names(traits.name...); }, kRowTraits);
constexpr const auto& names_of(RowKind /*unused*/) { return kRowNames; }

}  // namespace tilesim
