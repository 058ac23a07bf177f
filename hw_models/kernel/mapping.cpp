#include "hw_models/kernel/mapping.hpp"

namespace tilesim {

Fields fields_of(Mapping& mapping) {
  Fields fields;
  fields.add("tile_m", mapping.tile_m, {1, 1 << 16}, "rows of a block's tile; for attention, query rows");
  fields.add("tile_n", mapping.tile_n, {1, 1 << 16},
             "columns of a block's tile; for attention, keys in each iteration of the main loop");
  fields.add("tile_k", mapping.tile_k, {1, 1 << 16},
             "depth that a GEMM covers in each iteration of its main loop");
  fields.add("stages", mapping.stages, {1, 64}, "iterations of the main loop that are buffered in SMEM");
  fields.add("split", mapping.split, {1, 4096},
             "split-K or split-KV factor: blocks that share one tile's reduction");
  fields.add("cluster", mapping.cluster, {1, 16},
             "blocks in a thread block cluster, which load a shared operand once");
  fields.add("raster", mapping.raster, {1, 1 << 20}, "rows of tiles in one band of the launch order");
  fields.add({"stream_k", "stream-K: shares out the last waves by main-loop iterations, not by tiles",
              [&mapping](std::string_view text) { mapping.stream_k = parse_flag(text); },
              [&mapping] { return std::string(mapping.stream_k.value_or(false) ? "1" : "0"); }, false});
  return fields;
}

std::string describe(const Mapping& mapping) {
  if (mapping.tile_m == 0) return "";
  std::string text = fmt::format("{}x{}", mapping.tile_m, mapping.tile_n);
  if (mapping.tile_k > 0) text += fmt::format("x{}", mapping.tile_k);
  text += fmt::format(", {} stage{}", mapping.stages, mapping.stages == 1 ? "" : "s");
  if (mapping.block_m > 0) text += fmt::format(", blocks of {}x{}", mapping.block_m, mapping.block_n);
  if (mapping.split > 1) text += fmt::format(", split {}", mapping.split);
  if (mapping.cluster > 1) text += fmt::format(", cluster {}", mapping.cluster);
  if (mapping.stream_k.value_or(false)) text += ", stream-K";
  return text;
}

}  // namespace tilesim
