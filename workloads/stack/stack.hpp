// The software that runs a model: which kernels it has, what it fuses, and what a launch costs.
// The meaning of every member is in stack_fields.cpp.
#pragma once

#include <string>
#include <vector>

#include "hw_models/devices/device.hpp"
#include "hw_models/kernel/launch_mode.hpp"
#include "hw_models/kernel/occupancy.hpp"
#include "workloads/stack/collective_library.hpp"
#include "workloads/stack/engine_policy.hpp"
#include "workloads/stack/row_kinds.hpp"
#include "workloads/stack/serving.hpp"
#include "workloads/stack/trainer.hpp"

namespace tilesim {

// A stack has a library of GEMMs for each of these.
enum class GemmKind {
  gemm,
  vector_gemm,
  narrow_gemm,
  block_gemm,
  fp4_gemm,
  unpacking_gemm,
  experts,
  engine_experts
};
constexpr auto names_of(GemmKind /*unused*/) {
  return names("gemm", "vector_gemm", "narrow_gemm", "block_gemm", "fp4_gemm", "unpacking_gemm", "experts",
               "engine_experts");
}

struct GemmLibrary {
  std::vector<Count> row_limits;
  std::vector<Count> tile_m;
  std::vector<Count> tile_n;
  std::vector<Count> step_bytes;
  std::vector<Count> splits;
  Count stages = 8;
  Count raster = 16;
  std::vector<Count> clusters{1, 2};
  bool swap = true;
  bool stream_k = false;
  Count gemv_rows = 0;
  Count fewest_tiles = 0;
  bool warp_level = false;
  bool cluster_reduce = false;
  bool serial_split = false;
  double edge_cost = 0;
  Count alignment = 0;
  Cycles setup;
  Cycles group_scan;
  Cycles grouped_sync;
  Cycles step_sync;
  Count grouped_tile = 0;
  double speed = 1;
};

// When query heads that share a KV head are stacked as rows of one tile.
enum class Packing { never, single_token, always };
constexpr auto names_of(Packing /*unused*/) { return names("never", "single_token", "always"); }

// The published rules for cutting the keys among blocks.
enum class SplitRule { none, full_waves, even_pieces, one_wave, even_shares };
constexpr auto names_of(SplitRule /*unused*/) {
  return names("none", "full_waves", "even_pieces", "one_wave", "even_shares");
}

// `tile_m` and `tile_n` have an entry for each of these head sizes.
inline constexpr std::array<Count, 5> kHeadSizes = {64, 96, 128, 192, 256};

enum class FlashKind { prefill, decode, latent_prefill, latent_decode };
constexpr auto names_of(FlashKind /*unused*/) {
  return names("prefill", "decode", "latent_prefill", "latent_decode");
}

struct FlashLibrary {
  std::vector<Count> tile_m;
  std::vector<Count> tile_n;
  std::vector<Count> tile_n_fp8;
  std::vector<Count> short_tiles;
  Count short_rows = 0;
  Count narrow_kv_tile = 0;
  Count stages = 1;
  Packing packing = Packing::never;
  SplitRule split = SplitRule::none;
  Count split_keys = 128;
  bool split_needs_packing = false;
  bool swap = false;
  bool tuned = false;
  bool specialised = false;
  bool longest_first = false;
  bool planner = false;
  bool fused_combine = false;
  bool keys_outermost = false;
  bool paired = false;
  bool warp_level = false;
  bool timed_casts = false;
  bool transposes_fp8 = false;
  BytesPerCycle transpose_rate{64};  // half of what SMEM carries
  double combine_loads = 4;
  double widening = 1.5;
  Cycles step_sync;
  double speed = 1;
};

struct RowLibrary {
  Count threads = 1024;
  Count load_bytes = 16;
  bool flat = false;
  bool fixed_threads = false;
  Count passes = 1;
  Count warp_cols = 0;
  double instructions = 4;
  Cycles sync;
};

// A kernel in which one block walks a sequence's chunks, with its head's state on the chip.
struct StateWalk {
  bool offered = false;
  Cycles step_sync;
  Cycles block_sync;
};

struct RecurrentLibrary {
  StateWalk delta;
  StateWalk channel_delta;
  StateWalk scan;
  Cycles chain_step_sync;
  double convolution_instructions = 10;
};

struct SparseLibrary {
  double scan_instructions = 8;
  double refine_instructions = 100;
  bool pads_heads = false;
};

// What a stack can merge.
struct Fusion {
  bool projections = true;        // Q, K and V in one GEMM; gate and up in another
  bool residual_norm = true;      // a residual add into the norm that follows
  bool rope_kv_write = true;      // the KV write into the rotary embedding
  bool activation = true;         // an ungated activation into its GEMM's epilogue
  bool gated_activation = false;  // a gated one too
  bool quantize = false;  // the cast to FP8 into the norm or activation before a GEMM, whose scale is static
  bool quantize_fp4 = false;
  bool chains = false;  // element-wise operators into each other; only an imported module has such chains
  bool all_reduce_norm = false;    // the add and the norm that follow into the engine's own all-reduce
  Count shared_stream_tokens = 0;  // up to this many, shared experts run on a stream beside the routed ones
};

// The formats of weights for which a model runs the `engine_experts` library, and not the one that was
// benchmarked.
enum class EngineExperts { none, unpacked, all };
constexpr auto names_of(EngineExperts /*unused*/) { return names("none", "unpacked", "all"); }

// What surrounds the two grouped GEMMs of a mixture of experts.
struct ExpertRouting {
  Count sort_kernels = 2;
  Count one_block_tokens = 0;
  bool permutes = false;
  bool fused_activation = false;
  EngineExperts engine = EngineExperts::none;
  bool engine_fuses = false;
};

// What surrounds the two GEMMs and the softmax of standard attention.
struct StandardAttention {
  bool scale = false;
  bool mask = false;
  bool fp32_softmax = false;
  bool copies = false;
};

// How the stack's single operators were timed. None of it applies inside a model.
struct Benchmark {
  double repeats = 20;
  double gemm_repeats = 40;
  double gemms_per_call = 1;
  double collectives_per_call = 1;
  std::string ops_per_call;
  Seconds gemm_gap;
  bool queued = false;
  bool kv_write = false;
  double activity = 1;
  std::string activity_ops;
  bool flushes = true;
  bool rotates_operands = false;
  bool narrow_input = false;
  bool same_keys = false;
  Bytes read_slice;
  Seconds replay;
  Seconds call_host;
  Seconds synchronise;
};

// By its `ops_per_call`. Throws InputError if that cannot be read.
double calls_in_replay(const Benchmark& benchmark, std::string_view op);

struct Stack {
  std::string name;
  std::string description;
  std::string release;         // the latest that it describes
  std::string oldest_release;  // empty where that is the only one
  std::string origin;
  std::string fit;
  std::string fit_whole;
  LaunchMode launch = LaunchMode::graph;
  Seconds host;
  Seconds gemm_host;
  Seconds step_host;
  Fusion fusion;
  bool host_in_series = true;
  bool free_of_rules = false;
  bool spells_out = false;
  bool fuses_gate = true;
  bool gates_in_steps() const { return spells_out || !fuses_gate; }
  Bytes window{0x1p21};
  EnumArray<GemmKind, GemmLibrary> gemms{};
  EnumArray<FlashKind, FlashLibrary> flash{};
  ExpertRouting routing;
  StandardAttention standard;
  EnumArray<RowKind, RowLibrary> rows{};
  RecurrentLibrary recurrent;
  SparseLibrary sparse;
  CollectiveLibrary collectives;
  Serving serving;
  EnginePolicy engine;
  Trainer training;
  Benchmark benchmark;
  // The core that the libraries' rules were written for: the architecture's, whatever a device has changed.
  std::optional<CoreRoom> written_for;
};

inline constexpr std::string_view kDefaultStack = "serving";
inline constexpr std::string_view kTrainingStack = "training";
// Ends the name of a file of the costs in `fit_whole`.
inline constexpr std::string_view kWholeRuns = "@whole";

Catalog stack_catalog();
Catalog fitted_stack_catalog();

// The tables that make up a stack on this device, the first to apply first. Each file gives its own keys,
// those of
// `[on.ARCHITECTURE]` and those of `[before.RELEASE]`, and each part of a preset is followed by its fitted
// costs. An empty `version` is its latest release.
std::vector<Document> stack_layers(std::string_view preset_or_path, const Device& device,
                                   std::string_view version);
Stack stack_of(const std::vector<Document>& layers, const Hardware& hardware);
Stack load_stack(std::string_view preset_or_path, const Device& device, std::string_view version = "");

// Whether a key is a cost of the host's, which no GPU changes.
inline bool is_host_cost(std::string_view key) { return key.ends_with("host"); }

// Throws InputError if its keys contradict each other.
void check_stack(const Stack& stack);

Fields fields_of(Stack& stack);

}  // namespace tilesim
