#include "host/suites.hpp"

#include <algorithm>
#include <sstream>

#include "kernels/footprints.hpp"

namespace tilesim::probe {
namespace {

using Rows = std::vector<std::string>;

// Appends every way of taking one piece from each list.
void combine(Rows& rows, const std::vector<Rows>& lists) {
  Rows partial{""};
  for (const Rows& list : lists) {
    Rows longer;
    for (const std::string& start : partial) {
      for (const std::string& piece : list) longer.emplace_back(start).append(" ").append(piece);
    }
    partial = std::move(longer);
  }
  rows.insert(rows.end(), partial.begin(), partial.end());
}

Rows values(const std::string& column, const std::vector<long long>& numbers) {
  Rows pieces;
  for (const long long number : numbers) pieces.push_back(column + "=" + std::to_string(number));
  return pieces;
}

template <class Footprint>
std::string pinned(const Footprint& tile) {
  return "tile_m=" + std::to_string(tile.tile_m) + " tile_n=" + std::to_string(tile.tile_n) +
         " stages=" + std::to_string(tile.stages);
}

Rows gemm_tiles() {
  Rows tiles;
  for (const GemmFootprint& tile : kGemmFootprints) {
    tiles.push_back(pinned(tile) + " tile_k=" + std::to_string(tile.tile_k));
  }
  return tiles;
}

Rows attention_tiles(bool decode) {
  Rows tiles;
  for (const AttentionFootprint& tile : kAttentionFootprints) {
    if ((tile.tile_m == kDecodeTileM) != decode) continue;
    tiles.push_back(pinned(tile) + " head_dim=" + std::to_string(tile.head_dim));
  }
  return tiles;
}

constexpr long long kKiB = 1024, kMiB = 1024 * kKiB;

}  // namespace

Table quick_suite(int devices_visible) {
  const Rows stacks{"stack=cuda-libraries", "stack=probe"};
  const Rows weights{"n=6144 k=4096", "n=4096 k=4096", "n=28672 k=4096", "n=4096 k=14336"};
  const std::string heads = "heads=32 kv_heads=8 head_dim=128";
  Rows rows;
  combine(rows, {{"op=gemm stack=cuda-libraries"}, weights, values("m", {1, 16, 64, 256, 1024, 4096})});
  combine(rows, {{"op=gemm stack=cuda-libraries dtype=fp8"}, weights, values("m", {16, 2048})});
  combine(rows, {{"op=gemm stack=cuda-libraries dtype=fp16"},
                 {"n=768 k=768", "n=3072 k=1024"},
                 values("m", {8, 1000})});
  combine(rows, {{"op=gemm stack=probe"}, weights, values("m", {16, 2048})});
  combine(rows, {{"op=gemm stack=probe"}, {"m=128 n=8192 k=2048", "m=1024 n=4096 k=4096"}, gemm_tiles()});

  combine(rows,
          {{"op=attention " + heads},
           stacks,
           {"batch=1 q_len=256 kv_len=256", "batch=1 q_len=2048 kv_len=2048",
            "batch=4 q_len=1024 kv_len=1024", "batch=1 q_len=8192 kv_len=8192", "batch=1 q_len=1 kv_len=1024",
            "batch=1 q_len=1 kv_len=32768", "batch=16 q_len=1 kv_len=2048", "batch=64 q_len=1 kv_len=4096"}});
  combine(rows, {{"op=attention heads=16 kv_heads=16 head_dim=64 batch=8 kv_len=1024"},
                 stacks,
                 values("q_len", {1, 1024})});
  combine(rows, {{"op=attention stack=probe attention=standard batch=1 " + heads},
                 {"q_len=256 kv_len=256", "q_len=2048 kv_len=2048"}});

  combine(rows, {{"stack=probe"},
                 {"op=rmsnorm cols=4096", "op=add cols=4096", "op=rope cols=5120", "op=silu_mul cols=14336",
                  "op=softmax cols=2048"},
                 values("rows", {1, 128, 8192})});
  combine(rows, {{"op=read stack=probe cache=warm"},
                 values("bytes", {2 * kMiB, 16 * kMiB, 32 * kMiB, 64 * kMiB, 128 * kMiB, 1024 * kMiB})});
  combine(rows,
          {{"op=copy stack=probe cache=warm"}, values("bytes", {4 * kKiB, kMiB, 16 * kMiB, 1024 * kMiB})});
  combine(rows, {{"op=layer model=llama-3-8b hidden=4096 intermediate=14336 " + heads},
                 stacks,
                 {"phase=prefill batch=1 seq=2048", "phase=decode batch=16 seq=2048"}});

  const Rows devices = values("devices", {devices_visible});
  combine(rows, {{"op=all_reduce"}, devices, values("bytes", {16 * kKiB, kMiB, 128 * kMiB})});
  combine(rows, {{"op=all_gather", "op=reduce_scatter", "op=all_to_all"},
                 devices,
                 values("bytes", {devices_visible * 4 * kMiB})});
  return table_of(rows);
}

Table correctness_suite() {
  const Rows dtypes{"dtype=fp16", "dtype=bf16"};
  const std::string gemm = "op=gemm stack=probe", attention = "op=attention stack=probe";
  Rows rows;
  // Two ragged tiles each way; then enough steps for every pipeline to wrap round.
  combine(rows, {{gemm}, gemm_tiles(), {"dtype=bf16 m=130 n=259 k=37", "dtype=fp16 m=19 n=45 k=331"}});
  combine(rows, {{gemm}, {"m=1 n=1 k=1", "batch=3 m=5 n=72 k=64", "m=150 n=70 k=8 tile_m=16"}});

  combine(rows, {{attention},
                 attention_tiles(false),
                 {"dtype=bf16 heads=1 q_len=131 kv_len=140",
                  "dtype=fp16 heads=2 kv_heads=1 q_len=21 kv_len=150 causal=0"}});
  combine(rows, {{attention},
                 attention_tiles(true),
                 {"dtype=bf16 batch=2 heads=6 kv_heads=2 q_len=1 kv_len=203 split=1",
                  "dtype=fp16 heads=7 kv_heads=1 q_len=3 kv_len=258 split=3"}});
  combine(rows,
          {{attention + " head_dim=64"},
           {"heads=1 q_len=1 kv_len=1", "heads=2 q_len=1 kv_len=70 split=5",
            "heads=4 kv_heads=2 q_len=1 kv_len=700 window=530", "heads=1 q_len=200 kv_len=270 window=33",
            "batch=2 heads=1 q_len=70 kv_len=70 split=2", "heads=1 q_len=40 kv_len=9 causal=0"}});
  combine(rows, {{attention + " attention=standard"},
                 {"dtype=bf16 batch=2 heads=4 kv_heads=2 head_dim=64 q_len=19 kv_len=27",
                  "dtype=fp16 heads=1 head_dim=80 q_len=70 kv_len=301 window=50",
                  "dtype=fp16 heads=2 head_dim=8 q_len=3 kv_len=5 causal=0"}});

  combine(rows, {{"op=rmsnorm", "op=layernorm", "op=softmax", "op=gelu", "op=silu_mul", "op=add"},
                 dtypes,
                 {"rows=3 cols=5", "rows=5 cols=777", "rows=1 cols=8203"}});
  combine(rows, {{"op=rope"}, dtypes, {"rows=37 cols=384", "rows=3 cols=160 head_dim=80"}});
  combine(rows, {{"op=read", "op=copy"}, values("bytes", {32, 100'000})});
  combine(rows, {{"op=layer hidden=72 intermediate=104 heads=4 kv_heads=2 head_dim=64"},
                 {"stack=probe", "stack=cuda-libraries"},
                 {"dtype=bf16 phase=prefill batch=2 seq=19", "dtype=fp16 phase=prefill seq=9 context=30",
                  "dtype=bf16 phase=decode batch=3 seq=77"}});

  combine(rows, {{"op=gemm stack=cuda-libraries"}, dtypes, {"m=130 n=259 k=37", "batch=3 m=5 n=72 k=64"}});
  combine(rows, {{"op=gemm stack=cuda-libraries dtype=fp8 m=48 n=272 k=160"}});
  combine(rows, {{"op=attention stack=cuda-libraries batch=2 heads=4 kv_heads=2 head_dim=64"},
                 dtypes,
                 {"q_len=131 kv_len=131", "q_len=21 kv_len=150", "q_len=21 kv_len=150 causal=0",
                  "q_len=1 kv_len=203", "q_len=200 kv_len=200 window=33", "q_len=1 kv_len=203 window=33"}});
  combine(rows, {{"op=all_reduce", "op=all_gather", "op=reduce_scatter", "op=all_to_all"},
                 {"devices=2 bytes=4004"}});
  return table_of(rows);
}

Table table_of(const std::vector<std::string>& rows) {
  Table table{"the built-in suite", {}, {}};
  for (const std::string& text : rows) {
    Row& row = table.rows.emplace_back();
    row.line = static_cast<int>(table.rows.size());
    std::istringstream pairs(text);
    for (std::string pair; pairs >> pair;) {
      const std::string column = pair.substr(0, pair.find('='));
      row.cells[column] = pair.substr(column.size() + 1);
      if (std::count(table.columns.begin(), table.columns.end(), column) == 0)
        table.columns.push_back(column);
    }
  }
  return table;
}

}  // namespace tilesim::probe
