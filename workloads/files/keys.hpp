// The keys of shapes and kernels, with their defaults and bounds. `Io` is an Entry or a Written, so reading
// and writing cannot drift apart.
#pragma once

#include "workloads/graph/op_graph.hpp"
#include "workloads/kernels/declaration.hpp"
#include "workloads/sharding/layout.hpp"

namespace tilesim::files {

inline constexpr Bounds kExtent{1, 0x1p32};
inline constexpr Bounds kLong{1, 0x1p48};
inline constexpr Bounds kWidth{1, 1 << 16};
inline constexpr Bounds kSize{1e-6, 1e21};
inline constexpr Bounds kAmount{0, 1e24};
inline constexpr Bounds kDelay{0, 1e12};
// A part may overrun its tensor by rounding.
inline constexpr double kSlack = 1 + 1e-9;

// Names from this character on only tell apart things that are reported as one.
inline constexpr char kAnother = '#';
inline constexpr std::string_view kUnseenName = "@unseen";

// Those of an operator's first two inputs, which its own formats default to.
struct Formats {
  DType first = DType::bf16;
  DType second = DType::bf16;
};

inline Component usual_component(const Shape& shape) {
  if (std::holds_alternative<Attention>(shape)) return Component::attention;
  if (std::holds_alternative<Collective>(shape)) return Component::network;
  const auto* rows = std::get_if<RowOp>(&shape);
  const bool norm = rows != nullptr && (rows->kind == RowKind::rmsnorm || rows->kind == RowKind::layernorm);
  return norm ? Component::norm : Component::ffn;
}

template <class Io>
void keys(Io& io, Gemm& shape, Formats formats) {
  io.may("batch", shape.batch, 1, kExtent);
  io.need("m", shape.m, {1, 0x1p40});
  io.need("n", shape.n, kExtent);
  io.need("k", shape.k, kExtent);
  io.may("dtype", shape.dtype, formats.first);
  io.may("weight_dtype", shape.weight_dtype, formats.second);
  io.may("fused", shape.fused, {});
}

template <class Io>
void keys(Io& io, RowOp& shape, Formats formats) {
  io.need("rows", shape.rows, kLong);
  io.need("cols", shape.cols, {1, 0x1p51});
  io.may("dtype", shape.dtype, formats.first);
  io.may("fused", shape.fused, {});
  io.may("spelled_out", shape.spelled_out, false);
}

template <class Io>
void keys(Io& io, Sequences& sequences) {
  io.may("batch", sequences.count, 1, kExtent);
  io.need("q_len", sequences.q_len, kExtent);
  io.need("kv_len", sequences.kv_len, kExtent);
}

// All but its sequences and pattern.
template <class Io>
void keys(Io& io, Attention& shape, Formats formats) {
  io.need("heads", shape.heads, kWidth);
  if (shape.latent) io.may("absorbed", shape.absorbed, false);
  io.may("kv_heads", shape.kv_heads, shape.absorbed ? 1 : shape.heads, kWidth);
  io.need("head_dim", shape.head_dim, {1, 1 << 17});
  io.may("v_dim", shape.v_dim, shape.head_dim, kWidth);
  io.may("causal", shape.causal, true);
  io.may("window", shape.window, 0, {0, kExtent.high});
  io.may("dtype", shape.dtype, formats.first);
  io.may("kv_dtype", shape.kv_dtype, formats.second);
  io.may("attention", shape.algorithm, AttentionAlgorithm::flash);
  io.may("queries_scaled", shape.queries_scaled, false);
  io.may("fp32_softmax", shape.fp32_softmax, false);
}

template <class Io>
void keys(Io& io, Moe& shape, Formats formats) {
  io.need("tokens", shape.tokens, {1, 0x1p40});
  io.need("hidden", shape.hidden, kExtent);
  io.need("intermediate", shape.intermediate, kExtent);
  io.need("experts", shape.experts, {1, 1 << 20});
  io.need("top_k", shape.top_k, {1, 1 << 20});
  io.may("ep", shape.ep, 1, kWidth);
  io.may("routing", shape.routing, Routing::uniform);
  io.may("dtype", shape.dtype, formats.first);
  io.may("weight_dtype", shape.weight_dtype, formats.second);
}

template <class Io>
void keys(Io& io, Collective& shape, Formats /*unused*/) {
  io.need("bytes", shape.bytes, {kSize.low, 0x1p50});
  io.need("devices", shape.devices, {2, kWidth.high});
  io.may("stride", shape.stride, 1, kWidth);
  io.may("world", shape.world, shape.devices * shape.stride, kWidth);
}

template <class Io>
void keys(Io& io, Layout& layout) {
  io.may("tp", layout.tp, 1, kWidth);
  io.may("dp", layout.dp, 1, kWidth);
  io.may("ep", layout.ep, 1, kWidth);
}

template <class Io>
void keys(Io& io, Mapping& mapping) {
  constexpr Bounds kTile{0, 1 << 20};
  io.may("tile_m", mapping.tile_m, 0, kTile);
  io.may("tile_n", mapping.tile_n, 0, kTile);
  io.may("tile_k", mapping.tile_k, 0, kTile);
  io.may("stages", mapping.stages, 0, kTile);
  io.may("split", mapping.split, 0, kTile);
  io.may("cluster", mapping.cluster, 0, {0, 16});
  io.may("raster", mapping.raster, 0, {0, kLong.high});
  io.may("resident", mapping.resident, 0, kTile);
  io.may("block_m", mapping.block_m, 0, kTile);
  io.may("block_n", mapping.block_n, 0, kTile);
  bool stream_k = mapping.stream_k.value_or(false);
  io.may("stream_k", stream_k, false);
  mapping.stream_k = stream_k;
}

template <class Io>
void keys(Io& io, Compute& work) {
  io.may("products", work.products, {}, kAmount);
  io.may("vector", work.vector, {}, kAmount);
  io.may("sfu", work.sfu, {}, kAmount);
  io.may("bookkeeping", work.bookkeeping, {}, kAmount);
  io.may("smem_reads", work.smem_reads, {}, kAmount);
  io.may("smem_writes", work.smem_writes, {}, kAmount);
  io.may("registers", work.registers, {}, kAmount);
}

// All but its name, grid, mapping, work and operands.
template <class Io>
void keys(Io& io, Kernel& kernel, Formats formats) {
  io.need("family", kernel.family);
  io.may("dtype", kernel.dtype, formats.first);
  io.may("threads", kernel.footprint.threads, 256, {1, 1 << 24});
  io.may("thread_registers", kernel.footprint.thread_registers, 32, {0, 1 << 24});
  io.may("smem", kernel.footprint.smem, {}, {0, 1e15});
  io.may("tensor_memory", kernel.footprint.tensor_memory, {}, {0, 1e15});
  io.may("buffers", kernel.buffers, 1, {1, 1024});
  io.may("persistent", kernel.persistent, false);
  io.may("overlaps_epilogue", kernel.overlaps_epilogue, false);
  io.may("overlaps_vector", kernel.overlaps_vector, false);
  io.may("setup", kernel.setup, {}, kDelay);
  io.may("block_sync", kernel.block_sync, {}, kDelay);
  io.may("load_delay", kernel.load_delay, {}, kDelay);
  io.may("array_fill", kernel.array_fill, {}, kDelay);
  io.may("stride", kernel.stride, {}, kAmount);
  io.may("serial_loads", kernel.serial_loads, 0, kDelay);
  io.may("speed", kernel.speed, 1, {1e-6, 100});
}

inline Flops issued_products(const Kernel& kernel) {
  Flops total;
  for (const Part part : all_values<Part>()) total += kernel.compute[part].products * kernel.runs(part);
  return total;
}

// By default the grid moves the whole tensor once, in equal tiles.
template <class Io>
void keys(Io& io, Operand& operand, const Kernel& kernel, Bytes whole, bool tile_given) {
  io.may("part", operand.part, operand.write ? Part::epilogue : Part::loop);
  const double runs = kernel.runs(operand.part);
  if (tile_given) io.may("tile", operand.tile, Bytes{-1}, kAmount);
  const Bytes tiled = operand.tile * runs;
  io.may("footprint", operand.footprint, tile_given && (!whole || tiled < whole) ? tiled : whole, kAmount);
  io.may("requested", operand.requested, tile_given ? tiled : operand.footprint, kAmount);
  if (!tile_given) operand.tile = operand.requested / runs;
  io.may("first_pass", operand.first_pass, 1, {0, 1 + 1e-9});
  io.may("last_pass", operand.last_pass, 1, {0, 1 + 1e-9});
  io.may("groups", operand.groups, 1, {1e-3, 1e6});
}

}  // namespace tilesim::files
