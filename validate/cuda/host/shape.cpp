#include "host/shape.hpp"

#include <algorithm>
#include <charconv>

#include "host/errors.hpp"

namespace tilesim::probe {
namespace {

// Kernels index rows and columns with 32 bits, and round them up to whole tiles.
constexpr int64_t kMaxExtent = int64_t{1} << 30;

int64_t whole_number(const Cells& cells, const std::string& column, std::optional<int64_t> fallback,
                     int64_t least) {
  const std::string text = cell(cells, column);
  if (text.empty() && fallback) return *fallback;
  if (text.empty()) throw BadInput(cell(cells, "op") + " needs `" + column + "`");
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  // Data frames write 4096.0. Three decimals are refused, since 1.000 may mean a thousand.
  const std::string_view rest(end, text.data() + text.size() - end);
  const bool whole = rest.empty() || rest == ".0" || rest == ".00";
  if (error != std::errc{} || !whole || value < least) {
    throw BadInput("`" + column + "` is " + text + "; expected a whole number of at least " +
                   std::to_string(least) + ", in plain digits");
  }
  return value;
}

int checked_extent(double value, const std::string& what) {
  if (value > kMaxExtent) throw Skip(what + " is above 2^30");
  return static_cast<int>(value);
}

int extent(const Cells& cells, const std::string& column, std::optional<int64_t> fallback = {},
           int least = 1) {
  return checked_extent(static_cast<double>(whole_number(cells, column, fallback, least)), column);
}

// The cell, which must be one of `choices`; `fallback` if it is empty.
std::string choice(const Cells& cells, const std::string& column, const std::vector<std::string>& choices,
                   const std::string& fallback) {
  std::string text = lower_case(cell(cells, column));
  if (text.empty()) return fallback;
  if (std::find(choices.begin(), choices.end(), text) != choices.end()) return text;
  std::string message = "`" + column + "` is " + cell(cells, column) + "; expected one of";
  for (const std::string& option : choices) message += " " + option;
  throw BadInput(message);
}

Op parse_op(const Cells& cells) {
  // In the order of Op, then the format's other operators.
  const std::vector<std::string> names{
      "gemm",           "attention",  "layer", "rmsnorm", "layernorm", "softmax",    "gelu",
      "silu_mul",       "add",        "rope",  "read",    "copy",      "all_reduce", "all_gather",
      "reduce_scatter", "all_to_all", "mla",   "moe",     "step",      "generate"};
  const std::string name = choice(cells, "op", names, "");
  if (name.empty()) throw BadInput("`op` is empty");
  const auto index = std::find(names.begin(), names.end(), name) - names.begin();
  if (index > static_cast<int>(Op::kAllToAll)) throw Skip("the probe has no kernel for " + name);
  return static_cast<Op>(index);
}

Dtype parse_dtype(const Cells& cells, Op op, Dtype fallback) {
  const std::vector<std::string> names{"fp16", "bf16",  "fp8",  "fp64",      "fp32", "tf32",
                                       "int8", "nvfp4", "int4", "fp8_block", "mxfp4"};
  const std::string name = choice(cells, "dtype", names, fallback == Dtype::kFp16 ? "fp16" : "bf16");
  const std::string weights = choice(cells, "weight_dtype", names, name);
  const std::string cache = choice(cells, "kv_dtype", names, name);
  if (op == Op::kRead || op == Op::kCopy) return Dtype::kWord;
  if ((op == Op::kGemm || op == Op::kLayer) && weights != name) {
    throw Skip("the probe has no kernel for " + name + " with " + weights + " weights");
  }
  if ((op == Op::kAttention || op == Op::kLayer) && cache != name) {
    throw Skip("the probe has no kernel for " + name + " with a " + cache + " KV cache");
  }
  if (name == "fp16") return Dtype::kFp16;
  if (name == "bf16") return Dtype::kBf16;
  if (name == "fp8" && op == Op::kGemm) return Dtype::kFp8;
  throw Skip("the probe has no " + name + " kernel for this operator");
}

void parse_attention(const Cells& cells, int q_len, int kv_len, Shape& shape) {
  if (!cell(cells, "pattern").empty()) throw Skip("the probe has no attention patterns");
  AttentionShape& attention = shape.attention;
  attention.batch = extent(cells, "batch", 1);
  attention.q_len = q_len;
  attention.kv_len = kv_len;
  attention.heads = extent(cells, "heads");
  attention.kv_heads = extent(cells, "kv_heads", attention.heads);
  attention.head_dim = extent(cells, "head_dim");
  const std::string causal = choice(cells, "causal", {"1", "0", "true", "false", "1.0", "0.0"}, "1");
  attention.causal = causal[0] == '1' || causal == "true";
  attention.window = extent(cells, "window", 0, 0);
  shape.standard_attention = choice(cells, "attention", {"flash", "standard"}, "flash") == "standard";
  if (attention.heads % attention.kv_heads != 0) throw BadInput("`heads` is not a multiple of `kv_heads`");
  if (attention.causal && q_len > kv_len)
    throw BadInput("causal attention needs `kv_len` of at least `q_len`");
  if (attention.window > 0 && !attention.causal) throw Skip("the probe's windows are causal");
  if (attention.head_dim % kChunk != 0) throw Skip("head_dim is not a multiple of 8");
  checked_extent(1.0 * attention.batch * attention.heads * q_len, "batch x heads x q_len");
  checked_extent(3.0 * attention.heads * attention.head_dim, "the width of Q, K and V");
}

void parse_layer(const Cells& cells, Shape& shape) {
  const std::string phase = choice(cells, "phase", {"prefill", "decode", "generate"}, "prefill");
  if (phase == "generate") throw Skip("the probe times one step, not a generation");
  if (cell(cells, "hidden").empty() && !cell(cells, "model").empty()) {
    throw Skip("the probe knows no presets: give hidden, heads, kv_heads, head_dim and intermediate");
  }
  const int seq = extent(cells, "seq", 1024), context = extent(cells, "context", 0, 0);
  shape.hidden = extent(cells, "hidden");
  shape.intermediate = extent(cells, "intermediate");
  if (phase == "decode") {
    parse_attention(cells, 1, seq, shape);
  } else {
    parse_attention(cells, seq, checked_extent(1.0 * seq + context, "seq + context"), shape);
  }
  checked_extent(2.0 * shape.intermediate, "2 x intermediate");
  if (extent(cells, "tp", 1) != 1) throw Skip("the probe runs a layer on one device");
  if (shape.hidden % kChunk != 0 || shape.intermediate % kChunk != 0) {
    throw Skip("hidden and intermediate must be multiples of 8");
  }
  if (shape.attention.head_dim % (2 * kChunk) != 0) throw Skip("rope needs a head_dim that 16 divides");
}

void parse_rows(const Cells& cells, Shape& shape) {
  shape.rows = extent(cells, "rows");
  shape.cols = extent(cells, "cols");
  if (shape.op != Op::kRope) return;
  // The format gives no head size, and it changes only how far apart the rotated pairs lie.
  const int head_dim = extent(cells, "head_dim", std::min(128, shape.cols & -shape.cols));
  if (head_dim % (2 * kChunk) != 0 || shape.cols % head_dim != 0) {
    throw Skip("rope needs whole heads of a size that 16 divides");
  }
  shape.attention.head_dim = head_dim;
}

void parse_bytes(const Cells& cells, Shape& shape) {
  shape.bytes = whole_number(cells, "bytes", {}, 1);
  int64_t unit = shape.op == Op::kCopy ? 2 * kChunkBytes : kChunkBytes;
  if (is_collective(shape.op)) {
    shape.devices = extent(cells, "devices");
    unit = int64_t{bytes_of(shape.dtype)} * (shape.op == Op::kAllReduce ? 1 : shape.devices);
  }
  if (shape.bytes % unit != 0) throw Skip("bytes is not a multiple of " + std::to_string(unit));
}

}  // namespace

Shape parse_shape(const Cells& cells, Dtype default_dtype) {
  Shape shape;
  shape.op = parse_op(cells);
  shape.dtype = parse_dtype(cells, shape.op, default_dtype);
  if (shape.op == Op::kGemm || shape.op == Op::kAttention) {
    shape.mapping = {extent(cells, "tile_m", 0), extent(cells, "tile_n", 0), extent(cells, "tile_k", 0),
                     extent(cells, "stages", 0), extent(cells, "split", 0)};
  }
  if (shape.op == Op::kGemm) {
    shape.batch = extent(cells, "batch", 1);
    shape.m = extent(cells, "m");
    shape.n = extent(cells, "n");
    shape.k = extent(cells, "k");
  } else if (shape.op == Op::kAttention) {
    const int q_len = extent(cells, "q_len");
    parse_attention(cells, q_len, extent(cells, "kv_len"), shape);
  } else if (shape.op == Op::kLayer) {
    parse_layer(cells, shape);
  } else if (shape.op <= Op::kRope) {
    parse_rows(cells, shape);
  } else {
    parse_bytes(cells, shape);
  }
  return shape;
}

void check_shapes(const Table& table) {
  if (table.rows.empty()) throw BadInput(table.source + " has no rows");
  for (const Row& row : table.rows) {
    try {
      parse_cache(row.cells);
      parse_shape(row.cells, Dtype::kBf16);
    } catch (const Skip&) {
      continue;  // reported when its turn comes
    } catch (const BadInput& error) {
      throw BadInput(table.source + ":" + std::to_string(row.line) + ": " + error.what());
    }
  }
}

std::optional<bool> parse_cache(const Cells& cells) {
  const std::string cache = choice(cells, "cache", {"cold", "warm"}, "");
  return cache.empty() ? std::nullopt : std::optional(cache == "warm");
}

std::string describe_row(const Cells& cells) {
  std::string text = lower_case(cell(cells, "op"));
  for (const char* column :
       {"stack", "dtype",   "phase",  "attention", "batch",    "seq",      "m",      "n",
        "k",     "q_len",   "kv_len", "heads",     "kv_heads", "head_dim", "window", "rows",
        "cols",  "devices", "bytes",  "tile_m",    "tile_n",   "tile_k",   "stages", "split"}) {
    if (cells.contains(column)) text.append(" ").append(column).append("=").append(cells.at(column));
  }
  return text;
}

}  // namespace tilesim::probe
