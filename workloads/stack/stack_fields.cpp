// The keys of a stack file.
#include "workloads/stack/stack.hpp"

namespace tilesim {
namespace {

constexpr Bounds kTile{1, 4096};
constexpr Bounds kSpeed{0.05, 1};
constexpr std::string_view kSpeedMeaning =
    "share of the matrix rate that these kernels reach, for what-ifs; 1 in every preset";
constexpr Bounds kHostTime{0, 2e-3};

void add_gemm(Fields& fields, const std::string& table, GemmLibrary& library) {
  fields.add(table + "row_limits", library.row_limits, {1, 1e12},
             "if given, entry i is the most rows (M) that use tile and cluster i; more use the last");
  fields.add(table + "clusters", library.clusters, {1, 16},
             "thread block cluster sizes to choose from, if the device has multicast");
  fields.add(table + "gemv_rows", library.gemv_rows, {0, 16},
             "a GEMM with at most this many rows (M) runs as a GEMV on the vector units");
  fields.add(table + "warp_level", library.warp_level,
             "the kernels use only warp-level matrix instructions, such as mma.sync");
  fields.add(table + "tile_m", library.tile_m, kTile, "tile heights to choose from, along the tokens (M)");
  fields.add(table + "tile_n", library.tile_n, kTile,
             "tile widths to choose from, along the weights' outputs (N)");
  fields.add(table + "step_bytes", library.step_bytes, {1, 1 << 16},
             "tile depths (K) to choose from, in bytes of a row");
  fields.add(table + "fewest_tiles", library.fewest_tiles, {0, 1 << 16},
             "fewest tiles that a GEMM with a long K is cut into, even in a batch; 0 for any");
  fields.add(table + "splits", library.splits, kTile, "split-K factors to choose from");
  fields.add(table + "stages", library.stages, {1, 64}, "most pipeline stages that a kernel buffers in SMEM");
  fields.add(table + "raster", library.raster, {1, 1 << 20},
             "most rows of tiles in a band of the launch order (swizzle); 1024 or more for no bands");
  fields.add(table + "swap", library.swap,
             "a kernel may swap A and B, to put the weights on the matrix instruction's M side");
  fields.add(table + "edge_cost", library.edge_cost, {0, 20},
             "extra load time of tile rows past the matrix's edge, which TMA fills with zeros");
  fields.add(table + "group_scan", library.group_scan, {0, 1500},
             "cycles that a grouped GEMM takes to look up each expert's rows, even if it has none");
  fields.add(table + "step_sync", library.step_sync, {0, 3000},
             "extra cycles in each main-loop iteration, to fetch and apply quantisation scales");
  fields.add(table + "grouped_sync", library.grouped_sync, {0, 3000},
             "replaces step_sync in grouped (MoE) GEMMs; 0 to keep it");
  fields.add(table + "stream_k", library.stream_k, "the library has stream-K kernels");
  fields.add(table + "cluster_reduce", library.cluster_reduce,
             "split-K partial sums are added within a cluster, if the device has clusters");
  fields.add(table + "setup", library.setup, {0, 20000},
             "start-up cycles of each kernel, on top of the profile's kernel_latency");
  fields.add(table + "alignment", library.alignment, {0, 256},
             "rows that are not a multiple of this many bytes get a slower kernel; 0 for any");
  fields.add(table + "grouped_tile", library.grouped_tile, {0, 4096},
             "widest tile of a grouped (MoE) GEMM, which then has no clusters; 0 for the usual tiles");
  fields.add(table + "serial_split", library.serial_split,
             "split-K blocks add to the output in turn, with no separate reduction kernel");
  fields.add(table + "speed", library.speed, kSpeed, kSpeedMeaning);
}

void add_flash(Fields& fields, const std::string& table, FlashLibrary& library) {
  fields.add(table + "tile_m", library.tile_m, kTile,
             "query rows in a tile, for head sizes 64, 96, 128, 192 and 256");
  fields.add(table + "tile_n", library.tile_n, kTile,
             "keys in each main-loop iteration, for head sizes 64, 96, 128, 192 and 256");
  fields.add(table + "tile_n_fp8", library.tile_n_fp8, kTile,
             "replaces tile_n in FP8 attention; empty to keep it");
  fields.add(table + "short_tiles", library.short_tiles, kTile,
             "smaller values of tile_m to choose from when there are few query rows");
  fields.add(table + "narrow_kv_tile", library.narrow_kv_tile, {0, 4096},
             "extra small tile_m, for a KV cache with fewer bits than the arithmetic; 0 for none");
  fields.add(table + "short_rows", library.short_rows, {0, 4096},
             "up to this many query rows use the last of short_tiles, even if they need several");
  fields.add(table + "stages", library.stages, {1, 16},
             "SMEM buffers for tiles of keys, with as many again for values");
  fields.add(table + "packing", library.packing,
             "when query heads of one KV head share a tile (GQA packing): never, single_token or always");
  fields.add(table + "split", library.split,
             "split-KV rule: none, full_waves, even_pieces, one_wave or even_shares");
  fields.add(table + "split_keys", library.split_keys, {1, 1 << 20},
             "fewest keys that split-KV gives a block");
  fields.add(table + "split_needs_packing", library.split_needs_packing,
             "split-KV is used only when query heads are packed into a tile");
  fields.add(table + "swap", library.swap,
             "a kernel may swap operands, to put the keys on the matrix instruction's M side");
  fields.add(table + "tuned", library.tuned,
             "the library autotunes, taking the fastest tile and split for each shape");
  fields.add(table + "specialised", library.specialised,
             "kernels are persistent and warp-specialised to hide softmax, if the device has TMA");
  fields.add(table + "longest_first", library.longest_first,
             "the tiles with the most keys are launched first");
  fields.add(table + "paired", library.paired,
             "two cores work as a pair and share their keys (2-CTA MMA), if the device can");
  fields.add(table + "warp_level", library.warp_level,
             "the kernels use only warp-level matrix instructions, such as mma.sync");
  fields.add(table + "timed_casts", library.timed_casts,
             "a benchmark of this attention kernel includes casting its inputs to FP8");
  fields.add(table + "transposes_fp8", library.transposes_fp8,
             "the loading warps transpose FP8 values (V) in SMEM");
  fields.add(table + "transpose_rate", library.transpose_rate, {4, 128},
             "rate at which the loading warps transpose FP8 values (V)");
  fields.add(table + "widening", library.widening, {0.5, 8},
             "instructions to convert each element of a quantised KV cache to the arithmetic's format");
  fields.add(table + "combine_loads", library.combine_loads, {1, 16},
             "loads of split-KV partial results that are in flight while they are combined");
  fields.add(table + "step_sync", library.step_sync, {0, 6000},
             "extra cycles at each tile of keys, for a block's warps to share their sums");
  fields.add(table + "planner", library.planner,
             "a small planning kernel schedules the tiles before attention runs");
  fields.add(table + "fused_combine", library.fused_combine,
             "the last split-KV block combines the partial results, with no separate kernel");
  fields.add(table + "keys_outermost", library.keys_outermost,
             "a block holds keys and streams the queries past them, as in FlashAttention-1");
  fields.add(table + "speed", library.speed, kSpeed, kSpeedMeaning);
}

void add_rows(Fields& fields, const std::string& table, RowLibrary& library) {
  fields.add(table + "threads", library.threads, {32, 1024}, "most threads in a block of this row kernel");
  fields.add(table + "load_bytes", library.load_bytes, {1, 256},
             "bytes of one operand that each thread keeps in flight");
  fields.add(table + "flat", library.flat,
             "the kernel treats the tensor as flat, not as rows, and each thread makes one load");
  fields.add(table + "fixed_threads", library.fixed_threads,
             "a block always has the most threads, however narrow the row");
  fields.add(table + "passes", library.passes, {1, 8}, "times that the kernel reads its input");
  fields.add(table + "warp_cols", library.warp_cols, {0, 1 << 16},
             "widest row, in elements, that one warp handles alone in its registers");
  fields.add(table + "instructions", library.instructions, {0.5, 120},
             "vector instructions for each element");
  fields.add(table + "sync", library.sync, {0, 12000},
             "cycles that a block spends on reductions across its warps");
}

void add_recurrent(Fields& fields, RecurrentLibrary& library) {
  for (const auto& [name, walk] : {std::pair("delta", &library.delta),
                                   {"channel_delta", &library.channel_delta},
                                   {"scan", &library.scan}}) {
    const std::string table = fmt::format("recurrent.{}.", name);
    fields.add(table + "offered", walk->offered,
               "models run this recurrence's prefill as one fused kernel, not a chain of kernels");
    fields.add(table + "step_sync", walk->step_sync, {0, 40000},
               "cycles that the fused kernel waits on dependent matrix products in each chunk");
    fields.add(table + "block_sync", walk->block_sync, {0, 60000},
               "cycles that a block of the fused kernel takes to set up and store its state");
  }
  fields.add("chunked.walk_sync", library.chain_step_sync, {0, 12000},
             "cycles that an unfused recurrence's serial kernel waits on products in each chunk");
  fields.add("convolution.instructions", library.convolution_instructions, {0.5, 120},
             "instructions for each element of a causal conv1d, besides its arithmetic");
}

void add_sparse(Fields& fields, SparseLibrary& library) {
  fields.add("selection.instructions", library.scan_instructions, {0.5, 120},
             "instructions for each score in each pass of sparse attention's top-k kernel");
  fields.add("selection.refine_instructions", library.refine_instructions, {5, 2000},
             "instructions that each top-k thread spends on the scores near the threshold");
  fields.add("gathered.pads_heads", library.pads_heads,
             "the sparse MLA kernel pads each block to 64 query heads");
}

void add_benchmark(Fields& fields, Benchmark& benchmark) {
  fields.add("benchmark.repeats", benchmark.repeats, {1, 1e4},
             "back-to-back calls in a benchmark, which set how far the power governor throttles");
  fields.add("benchmark.gemm_repeats", benchmark.gemm_repeats, {1, 1e4},
             "replaces benchmark.repeats for GEMMs");
  fields.add("benchmark.gemm_gap", benchmark.gemm_gap, {0, 10e-6},
             "idle time added to each GEMM timed in a CUDA graph, in place of benchmark.replay");
  fields.add("benchmark.gemms_per_call", benchmark.gemms_per_call, {1, 1e3},
             "GEMMs in one timed call of a benchmark");
  fields.add("benchmark.collectives_per_call", benchmark.collectives_per_call, {1, 1e3},
             "collectives in one replay of a benchmark's CUDA graph");
  const auto parse_calls = [&benchmark](std::string_view text) {
    benchmark.ops_per_call = text;
    calls_in_replay(benchmark, "");
  };
  fields.add({"benchmark.ops_per_call",
              "calls of other operators in one replay of the graph, such as conv1d=10, top_k=4", parse_calls,
              [&benchmark] { return benchmark.ops_per_call; }});
  fields.add("benchmark.queued", benchmark.queued,
             "a benchmark queues its eager calls without synchronising between them");
  fields.add("benchmark.kv_write", benchmark.kv_write,
             "an attention benchmark includes the write to the KV cache");
  fields.add("benchmark.activity", benchmark.activity, {0.3, 1.3},
             "switching activity of a benchmark's data, relative to random data");
  fields.add("benchmark.activity_ops", benchmark.activity_ops,
             "operators that benchmark.activity applies to; empty for all");
  fields.add("benchmark.flushes", benchmark.flushes,
             "a benchmark flushes the caches before a cold kernel, whose last writes stay in them");
  fields.add("benchmark.call_host", benchmark.call_host, {0, 40e-6},
             "host time for each queued call or graph replay of a benchmark");
  fields.add("benchmark.rotates_operands", benchmark.rotates_operands,
             "each GEMM in a timed call has its own operands");
  fields.add("benchmark.narrow_input", benchmark.narrow_input,
             "a benchmarked GEMM's input is already quantised, so no cast is timed");
  fields.add("benchmark.same_keys", benchmark.same_keys,
             "in a sparse MLA benchmark, all the queries of a sequence choose the same keys");
  fields.add("benchmark.read_slice", benchmark.read_slice, {0, 1e12},
             "bytes that each block of a read benchmark loops over; 0 if the grid sweeps the data");
  fields.add("benchmark.replay", benchmark.replay, {0, 30e-6},
             "idle time between two replays of a benchmark's CUDA graph");
  fields.add("benchmark.synchronise", benchmark.synchronise, kHostTime,
             "time that a benchmark takes to synchronise after an eager call");
}

}  // namespace

double calls_in_replay(const Benchmark& benchmark, std::string_view op) {
  Count calls = 1;
  for (const std::string& entry : split(benchmark.ops_per_call, ',')) {
    const auto [name, text] = parse_setting(entry);
    const Count count = parse_count(text);
    if (count < 1) throw InputError("{}: must be at least 1", name);
    if (name == op) calls = count;
  }
  return as_double(calls);
}

Fields fields_of(Stack& stack) {
  Fields fields;
  fields.add("name", stack.name, "name of the stack in results");
  fields.add("description", stack.description, "one-line summary of the stack, for stack list");
  fields.add("release", stack.release, "latest release of the software that the stack describes");
  fields.add("oldest_release", stack.oldest_release,
             "earliest release of the software that the stack describes");
  fields.add("origin", stack.origin, "where the stack's values come from");
  fields.add("fit", stack.fit, "keys of the stack that calibration may fit");
  fields.add("fit_whole", stack.fit_whole,
             "further keys that calibration may fit: costs that only whole servers and training steps show");
  fields.add("launch.mode", stack.launch,
             "how kernels are launched: graph (CUDA graph), eager, or kernel for device time alone");
  fields.add("launch.host", stack.host, kHostTime, "host (CPU) time for each eager kernel launch");
  fields.add("launch.gemm_host", stack.gemm_host, kHostTime,
             "extra host time for an eager GEMM, to choose its kernel");
  fields.add("launch.host_in_series", stack.host_in_series,
             "the device idles while the host schedules a step; false for overlapped scheduling");
  fields.add("free_of_rules", stack.free_of_rules,
             "the stack stands for the best kernels that a chip allows, not for a real library");
  fields.add("launch.step_host", stack.step_host, {0, 0.1},
             "host time for scheduling and sampling, once in each step");
  fields.add("fuse.projections", stack.fusion.projections,
             "fuses the Q, K and V projections into one GEMM, and gate and up into another");
  fields.add("fuse.residual_norm", stack.fusion.residual_norm, "fuses a residual add into the norm after it");
  fields.add("fuse.rope_kv_write", stack.fusion.rope_kv_write,
             "fuses the KV cache write into the RoPE kernel");
  fields.add("fuse.activation", stack.fusion.activation,
             "fuses an ungated activation, such as GELU, into its GEMM's epilogue");
  fields.add("fuse.gated_activation", stack.fusion.gated_activation,
             "fuses a gated activation, such as SwiGLU, into its GEMM's epilogue");
  fields.add("fuse.quantize", stack.fusion.quantize,
             "fuses a cast to FP8 into the norm or activation before it");
  fields.add("fuse.quantize_fp4", stack.fusion.quantize_fp4,
             "fuses a cast to NVFP4 into the norm or activation before it");
  fields.add("fuse.all_reduce_norm", stack.fusion.all_reduce_norm,
             "fuses the residual add and norm into the custom all-reduce before them");
  fields.add("launch.shared_stream_tokens", stack.fusion.shared_stream_tokens, {0, 1e12},
             "shared experts run on their own stream in steps of up to this many tokens");
  fields.add("fuse.gate", stack.fuses_gate,
             "fuses a gate's activation and its multiplication into one kernel (SiLU-and-mul)");
  fields.add("fuse.spells_out", stack.spells_out,
             "runs formulas such as RMSNorm as separate elementwise kernels, as eager PyTorch does");
  fields.add("grid.window", stack.window, {1024, 1e12},
             "most bytes that a sequential (TPU) core moves in one grid step of rows or merged blocks");
  for (const GemmKind kind : all_values<GemmKind>())
    add_gemm(fields, fmt::format("{}.", name_of(kind)), stack.gemms[kind]);
  for (const FlashKind kind : all_values<FlashKind>())
    add_flash(fields, fmt::format("{}.", name_of(kind)), stack.flash[kind]);
  fields.add("routing.sort_kernels", stack.routing.sort_kernels, {0, 16},
             "number of small kernels that sort an MoE layer's tokens by expert");
  fields.add("routing.one_block_tokens", stack.routing.one_block_tokens, {0, 1 << 20},
             "up to this many tokens, a single kernel sorts them by expert");
  fields.add("routing.permutes", stack.routing.permutes,
             "a kernel copies the tokens into expert order; if false, the GEMM gathers them by index");
  fields.add("routing.fused_activation", stack.routing.fused_activation,
             "the first grouped GEMM of an MoE layer also applies the activation");
  fields.add(
      "routing.engine", stack.routing.engine,
      "which experts use the engine_experts GEMMs: none, unpacked (narrow weights, as in W4A16) or all");
  fields.add("routing.engine_fuses", stack.routing.engine_fuses,
             "engine_experts GEMMs fuse the gather, activation and cast, and can run W4A8");
  fields.add("standard.scale", stack.standard.scale,
             "standard (unfused) attention scales its scores in a separate kernel");
  fields.add("standard.mask", stack.standard.mask,
             "standard attention masks its scores in a separate kernel");
  fields.add("standard.fp32_softmax", stack.standard.fp32_softmax,
             "standard attention casts its scores to FP32 and back, if the model has fp32_softmax");
  fields.add("standard.copies", stack.standard.copies,
             "standard attention first makes contiguous copies of Q, K and V");
  for (const RowKind kind : all_values<RowKind>()) {
    add_rows(fields, fmt::format("rows.{}.", name_of(kind)), stack.rows[kind]);
  }
  add_recurrent(fields, stack.recurrent);
  add_sparse(fields, stack.sparse);
  add_fields(fields, stack.collectives);
  add_fields(fields, stack.serving);
  add_fields(fields, stack.engine);
  add_fields(fields, stack.training);
  add_benchmark(fields, stack.benchmark);
  return fields;
}

}  // namespace tilesim
