// The keys of a stack file.
#include "workloads/stack/stack.hpp"

namespace tilesim {
namespace {

constexpr Bounds kTile{1, 4096};
constexpr Bounds kSpeed{0.05, 1};
constexpr std::string_view kSpeedMeaning =
    "share of the product rate, for a what-if; no preset has less than 1";
constexpr Bounds kHostTime{0, 2e-3};

void add_gemm(Fields& fields, const std::string& table, GemmLibrary& library) {
  fields.add(table + "row_limits", library.row_limits, {1, 1e12},
             "if given, tile and cluster i serve up to this many rows, and the last serve more");
  fields.add(table + "clusters", library.clusters, {1, 16},
             "cluster sizes on offer, where the device has multicast");
  fields.add(table + "gemv_rows", library.gemv_rows, {0, 16}, "up to this many rows run on the vector units");
  fields.add(table + "warp_level", library.warp_level, "uses only instructions that one warp issues");
  fields.add(table + "tile_m", library.tile_m, kTile, "tile heights on offer: the side of the tokens");
  fields.add(table + "tile_n", library.tile_n, kTile, "tile widths on offer: the side of the weights");
  fields.add(table + "step_bytes", library.step_bytes, {1, 1 << 16},
             "depths of a step on offer, in bytes of a row");
  fields.add(table + "fewest_tiles", library.fewest_tiles, {0, 1 << 16},
             "that it cuts one deep product into, however many the batch holds");
  fields.add(table + "splits", library.splits, kTile, "degrees of split-K on offer");
  fields.add(table + "stages", library.stages, {1, 64}, "deepest pipeline");
  fields.add(table + "raster", library.raster, {1, 1 << 20},
             "most rows of tiles in a band; from 1024, no bands");
  fields.add(table + "swap", library.swap, "may put the weights on the instruction's fixed side");
  fields.add(table + "edge_cost", library.edge_cost, {0, 20},
             "more port time for rows past the edge, which the copy engine fills with zeros");
  fields.add(table + "group_scan", library.group_scan, {0, 1500},
             "to look up each expert's rows, whether it has any or not");
  fields.add(table + "step_sync", library.step_sync, {0, 3000}, "to fetch and apply the scales of each step");
  fields.add(table + "grouped_sync", library.grouped_sync, {0, 3000},
             "the same in its kernel for experts, if that differs");
  fields.add(table + "stream_k", library.stream_k, "has stream-K kernels");
  fields.add(table + "cluster_reduce", library.cluster_reduce,
             "sums split tiles within a cluster, if the device can");
  fields.add(table + "setup", library.setup, {0, 20000},
             "before its first block, beyond its family's kernel_latency");
  fields.add(table + "alignment", library.alignment, {0, 256},
             "bytes that a row must be a multiple of, or an older kernel runs; 0 for any");
  fields.add(table + "grouped_tile", library.grouped_tile, {0, 4096},
             "widest tile of its kernel for experts, which has no clusters; 0 if that is like the others");
  fields.add(table + "serial_split", library.serial_split,
             "split tiles add to the output in turn, with no second launch");
  fields.add(table + "speed", library.speed, kSpeed, kSpeedMeaning);
}

void add_flash(Fields& fields, const std::string& table, FlashLibrary& library) {
  fields.add(table + "tile_m", library.tile_m, kTile, "query rows, for heads of 64, 96, 128, 192 and 256");
  fields.add(table + "tile_n", library.tile_n, kTile, "keys a step, for the same heads");
  fields.add(table + "tile_n_fp8", library.tile_n_fp8, kTile, "the same for FP8 products, if they differ");
  fields.add(table + "short_tiles", library.short_tiles, kTile, "smaller tiles on offer for few query rows");
  fields.add(table + "narrow_kv_tile", library.narrow_kv_tile, {0, 4096},
             "a further short tile, of a kernel that widens its KV cache; 0 for none");
  fields.add(table + "short_rows", library.short_rows, {0, 4096},
             "up to this many rows take a short tile, even if it takes several");
  fields.add(table + "stages", library.stages, {1, 16}, "buffers for keys, and as many for values");
  fields.add(table + "packing", library.packing, "when heads that share a KV head share a tile");
  fields.add(table + "split", library.split, "the rule that cuts the keys among blocks");
  fields.add(table + "split_keys", library.split_keys, {1, 1 << 20}, "fewest keys that are worth a block");
  fields.add(table + "split_needs_packing", library.split_needs_packing,
             "splits only where it has packed heads");
  fields.add(table + "swap", library.swap, "may put the keys on the instruction's fixed side");
  fields.add(table + "tuned", library.tuned,
             "takes the fastest of its tile, smaller ones and splits, for each shape");
  fields.add(table + "specialised", library.specialised,
             "persistent, with softmax under products, if the device can");
  fields.add(table + "longest_first", library.longest_first, "dispatches the longest tiles first");
  fields.add(table + "paired", library.paired, "two cores share their keys, if the device can");
  fields.add(table + "warp_level", library.warp_level, "uses only instructions that one warp issues");
  fields.add(table + "timed_casts", library.timed_casts,
             "a benchmark of it includes casting its inputs to FP8");
  fields.add(table + "transposes_fp8", library.transposes_fp8, "the loader turns FP8 values round in SMEM");
  fields.add(table + "transpose_rate", library.transpose_rate, {4, 128},
             "at which the loader turns FP8 values round");
  fields.add(table + "widening", library.widening, {0.5, 8},
             "instructions for each cached element that is wider in the products than in memory");
  fields.add(table + "combine_loads", library.combine_loads, {1, 16},
             "partial results in flight while they are summed");
  fields.add(table + "step_sync", library.step_sync, {0, 6000},
             "for its warps to share their sums, at each tile of keys");
  fields.add(table + "planner", library.planner, "a small kernel lays out the tiles first");
  fields.add(table + "fused_combine", library.fused_combine, "the last split block sums the parts");
  fields.add(table + "keys_outermost", library.keys_outermost,
             "a block holds keys and streams the queries past them");
  fields.add(table + "speed", library.speed, kSpeed, kSpeedMeaning);
}

void add_rows(Fields& fields, const std::string& table, RowLibrary& library) {
  fields.add(table + "threads", library.threads, {32, 1024}, "most threads of a block");
  fields.add(table + "load_bytes", library.load_bytes, {1, 256},
             "of one operand that a thread keeps in flight");
  fields.add(table + "flat", library.flat, "ignores rows: a block is one load for each thread");
  fields.add(table + "fixed_threads", library.fixed_threads, "launches them all, however narrow the row");
  fields.add(table + "passes", library.passes, {1, 8}, "times that it reads its input");
  fields.add(table + "warp_cols", library.warp_cols, {0, 1 << 16},
             "widest row that one warp keeps in registers");
  fields.add(table + "instructions", library.instructions, {0.5, 120}, "for each element");
  fields.add(table + "sync", library.sync, {0, 12000}, "reductions across a block");
}

void add_recurrent(Fields& fields, RecurrentLibrary& library) {
  for (const auto& [name, walk] : {std::pair("delta", &library.delta),
                                   {"channel_delta", &library.channel_delta},
                                   {"scan", &library.scan}}) {
    const std::string table = fmt::format("recurrent.{}.", name);
    fields.add(table + "offered", walk->offered, "models run this fused kernel, and not a chain");
    fields.add(table + "step_sync", walk->step_sync, {0, 40000}, "for the dependent products of each chunk");
    fields.add(table + "block_sync", walk->block_sync, {0, 60000},
               "to lay out its state, and to store it again");
  }
  fields.add("chunked.walk_sync", library.chain_step_sync, {0, 12000},
             "for the dependent products of each chunk, in a chain's serial kernel");
  fields.add("convolution.instructions", library.convolution_instructions, {0.5, 120},
             "for each element, besides its arithmetic");
}

void add_sparse(Fields& fields, SparseLibrary& library) {
  fields.add("selection.instructions", library.scan_instructions, {0.5, 120}, "for each score, in each pass");
  fields.add("selection.refine_instructions", library.refine_instructions, {5, 2000},
             "of each thread, to settle the scores near the threshold");
  fields.add("gathered.pads_heads", library.pads_heads, "a block always takes 64 heads");
}

void add_benchmark(Fields& fields, Benchmark& benchmark) {
  fields.add("benchmark.repeats", benchmark.repeats, {1, 1e4},
             "calls in a row, which the power governor sees");
  fields.add("benchmark.gemm_repeats", benchmark.gemm_repeats, {1, 1e4},
             "GEMMs in a row, which the power governor sees");
  fields.add("benchmark.gemm_gap", benchmark.gemm_gap, {0, 10e-6},
             "idle time that each GEMM of a graph is charged, in place of replay");
  fields.add("benchmark.gemms_per_call", benchmark.gemms_per_call, {1, 1e3}, "GEMMs in one timed call");
  fields.add("benchmark.collectives_per_call", benchmark.collectives_per_call, {1, 1e3},
             "collectives in one replay of a graph");
  const auto parse_calls = [&benchmark](std::string_view text) {
    benchmark.ops_per_call = text;
    calls_in_replay(benchmark, "");
  };
  fields.add({"benchmark.ops_per_call", "the same for other ops, such as conv1d=10, top_k=4", parse_calls,
              [&benchmark] { return benchmark.ops_per_call; }});
  fields.add("benchmark.queued", benchmark.queued, "eager calls follow each other without waiting");
  fields.add("benchmark.kv_write", benchmark.kv_write, "attention includes the write to the KV cache");
  fields.add("benchmark.activity", benchmark.activity, {0.3, 1.3},
             "switching on its data, against random data");
  fields.add("benchmark.activity_ops", benchmark.activity_ops,
             "the ops that have such data, if the others' is random");
  fields.add(
      "benchmark.flushes", benchmark.flushes,
      "a cold kernel that is timed alone starts from empty caches, and leaves its last writes in them");
  fields.add("benchmark.call_host", benchmark.call_host, {0, 40e-6},
             "the host's time for each queued call or replay");
  fields.add("benchmark.rotates_operands", benchmark.rotates_operands,
             "each GEMM of a call has its own operands");
  fields.add("benchmark.narrow_input", benchmark.narrow_input,
             "a GEMM's input is already in the format of its products");
  fields.add("benchmark.same_keys", benchmark.same_keys,
             "all the queries of a sequence choose the same keys");
  fields.add("benchmark.read_slice", benchmark.read_slice, {0, 1e12},
             "that each block of a read loops over; 0 if the whole grid sweeps the data");
  fields.add("benchmark.replay", benchmark.replay, {0, 30e-6}, "gap between two replays of a graph");
  fields.add("benchmark.synchronise", benchmark.synchronise, kHostTime, "waiting for an eager call to end");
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
  fields.add("name", stack.name, "");
  fields.add("description", stack.description, "");
  fields.add("release", stack.release, "the latest that it describes");
  fields.add("oldest_release", stack.oldest_release, "the earliest");
  fields.add("origin", stack.origin, "");
  fields.add("fit", stack.fit, "the keys that calibration may move");
  fields.add("fit_whole", stack.fit_whole,
             "the same, of the costs that only whole servers and training steps show");
  fields.add("launch.mode", stack.launch, "graph, eager, or kernel for device time alone");
  fields.add("launch.host", stack.host, kHostTime, "the host's time for each eager launch");
  fields.add("launch.gemm_host", stack.gemm_host, kHostTime,
             "the host's further time for a GEMM, to choose its kernel");
  fields.add("launch.host_in_series", stack.host_in_series,
             "the device waits for the next two; if not, the scheduler works a step ahead");
  fields.add("free_of_rules", stack.free_of_rules,
             "stands for the best kernels that a chip allows, and not for any library");
  fields.add("launch.step_host", stack.step_host, {0, 0.1}, "scheduling and sampling, once a step");
  fields.add("fuse.projections", stack.fusion.projections, "Q, K and V in one GEMM; gate and up in another");
  fields.add("fuse.residual_norm", stack.fusion.residual_norm, "a residual add into the next norm");
  fields.add("fuse.rope_kv_write", stack.fusion.rope_kv_write, "the KV write into the rotary embedding");
  fields.add("fuse.activation", stack.fusion.activation, "an ungated activation into its GEMM");
  fields.add("fuse.gated_activation", stack.fusion.gated_activation, "a gated one too");
  fields.add("fuse.quantize", stack.fusion.quantize, "a cast to FP8 into the norm or activation before it");
  fields.add("fuse.quantize_fp4", stack.fusion.quantize_fp4, "a cast to NVFP4 too");
  fields.add("fuse.all_reduce_norm", stack.fusion.all_reduce_norm,
             "the add and norm after its own all-reduce into that");
  fields.add("launch.shared_stream_tokens", stack.fusion.shared_stream_tokens, {0, 1e12},
             "up to this many, shared experts run on a stream of their own");
  fields.add("fuse.gate", stack.fuses_gate, "a gate's activation and its product are one kernel");
  fields.add("fuse.spells_out", stack.spells_out, "runs a model's formulas one elementwise kernel at a time");
  fields.add("grid.window", stack.window, {1024, 1e12},
             "most that a sequential core moves in a step of rows or of merged blocks");
  for (const GemmKind kind : all_values<GemmKind>())
    add_gemm(fields, fmt::format("{}.", name_of(kind)), stack.gemms[kind]);
  for (const FlashKind kind : all_values<FlashKind>())
    add_flash(fields, fmt::format("{}.", name_of(kind)), stack.flash[kind]);
  fields.add("routing.sort_kernels", stack.routing.sort_kernels, {0, 16},
             "small kernels that order tokens by expert");
  fields.add("routing.one_block_tokens", stack.routing.one_block_tokens, {0, 1 << 20},
             "up to this many tokens, one kernel does");
  fields.add("routing.permutes", stack.routing.permutes,
             "copies tokens into that order, where others gather by index");
  fields.add("routing.fused_activation", stack.routing.fused_activation,
             "the first grouped GEMM applies the activation");
  fields.add("routing.engine", stack.routing.engine,
             "the experts of a model that run engine_experts: none, unpacked or all");
  fields.add(
      "routing.engine_fuses", stack.routing.engine_fuses,
      "those gather their tokens, activate and narrow in the GEMM, and take 4-bit weights beside FP8 inputs");
  fields.add("standard.scale", stack.standard.scale, "scales the scores in a kernel of its own");
  fields.add("standard.mask", stack.standard.mask, "masks them in another");
  fields.add("standard.fp32_softmax", stack.standard.fp32_softmax,
             "in a model, widens them and narrows them again");
  fields.add("standard.copies", stack.standard.copies, "makes queries, keys and values contiguous first");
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
