#include "workloads/ops/attention/attention_entry.hpp"

#include <algorithm>

#include "workloads/ops/attention/pattern.hpp"
#include "workloads/ops/attention/pattern_text.hpp"
#include "workloads/ops/interface/operator_entry.hpp"
#include "workloads/ops/interface/precision.hpp"

namespace tilesim {

namespace {

using files::kExtent;
using files::kWidth;

template <class Io>
void file_keys(Io& io, Sequences& sequences) {
  io.may("batch", sequences.count, 1, kExtent);
  io.need("q_len", sequences.q_len, kExtent);
  io.need("kv_len", sequences.kv_len, kExtent);
}

// All but its sequences and pattern.
template <class Io>
void file_keys(Io& io, Attention& shape, files::Formats formats) {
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

// By all the sequences, for one KV head.
double keys_seen(const Attention& shape) {
  double seen = 0;
  for (const Sequences& equal : shape.sequences) seen += product(equal.count, visible_keys(shape, equal));
  return seen;
}

void check(const files::OperatorReader& in, const Attention& shape) {
  in.require_uses(2, "the queries, and the keys and values as one tensor");
  check_shape(shape);
  if (shape.absorbed && shape.v_dim > shape.head_dim) throw InputError("v_dim: is more than head_dim");
  check_formats(shape.dtype, shape.dtype);
  check_dtype(shape.dtype);
  double tokens = 0;
  double keys = 0;
  for (const Sequences& equal : shape.sequences) {
    tokens += product(equal.count, equal.q_len);
    keys += product(equal.count, equal.kv_len);
  }
  if (tokens > as_double(kMaxTokens)) throw InputError("has over {} tokens", kMaxTokens);
  check_pattern(simplified(shape));
  const double seen = keys_seen(shape);
  in.expect(in.op.reads[0], tokens * product(shape.heads, shape.head_dim),
            "batch x q_len x heads x head_dim");
  in.expect(in.op.writes[0], tokens * product(shape.heads, shape.v_dim), "batch x q_len x heads x v_dim");
  const double width = product(shape.kv_heads, kv_width(shape));
  // Keys that were expanded from a latent are read in the cache's format, whatever their tensor's.
  if (shape.latent && files::alike(in.op.reads[1].bytes / element_size(shape.kv_dtype), seen * width)) return;
  // It may name all the keys, or only those that it sees.
  const double named = in.tensors.elements_of(in.op.reads[1]) / width;
  in.expect(in.op.reads[1], std::clamp(named, std::min(seen, keys), keys) * width,
            "batch x kv_len x kv_heads x (head_dim + v_dim)");
}

}  // namespace

void check_shape(const Attention& shape) {
  if (shape.heads % shape.kv_heads != 0)
    throw InputError("kv_heads: {} does not divide {} heads", shape.kv_heads, shape.heads);
  for (const Sequences& equal : shape.sequences) {
    if (shape.causal && equal.q_len > equal.kv_len)
      throw InputError("kv_len: {} is less than q_len {}, which it includes", equal.kv_len, equal.q_len);
  }
}

void check_dtype(DType dtype) {
  if (bits_of(dtype) < 16 && dtype != DType::fp8)
    throw InputError("dtype: attention has no {} kernel", name_of(dtype));
}

Attention read_attention(files::OperatorReader& in, bool latent) {
  files::Entry& entry = in.entry;
  Attention shape{.latent = latent};
  if (const auto mixed = entry.find("sequences")) {
    for (const files::Node& node : mixed->items(1, 1 << 20)) {
      files::Entry equal(node);
      file_keys(equal, shape.sequences.emplace_back());
      equal.finish();
    }
  } else {
    file_keys(entry, shape.sequences.emplace_back());
  }
  Count rank = 0;
  if (shape.latent) entry.may("kv_lora_rank", rank, 0, kWidth);
  if (rank > 0) {
    entry.may("absorbed", shape.absorbed, false);
    const Count plain = entry.at("qk_nope_dim").count(kWidth);
    shape.head_dim = (shape.absorbed ? rank : plain) + entry.at("qk_rope_dim").count(kWidth);
    entry.at("v_dim");
  }
  file_keys(entry, shape, in.formats());
  if (rank > 0 && shape.absorbed) shape.v_dim = rank;
  Fields pattern;
  add_fields(pattern, shape.pattern);
  for (const Field& field : pattern.all()) {
    const auto node = entry.find(field.key);
    const std::string text = node ? node->text() : "";
    if (node) at_place(node->place(), [&] { field.parse(text); });
  }
  in.needs_arithmetic(shape.dtype);
  in.check([&] { check(in, shape); });
  // Keys outside the mask are not read.
  if ((shape.window > 0 || shape.pattern) && in.names_whole(1)) {
    Use& cache = in.op.reads[1];
    cache.bytes *= std::min(
        1.0, keys_seen(shape) * product(shape.kv_heads, kv_width(shape)) / in.tensors.elements_of(cache));
  }
  return shape;
}

void write_attention(files::OperatorWriter& out, Attention attention) {
  std::vector<files::Json> sequences;
  for (Sequences& equal : attention.sequences) {
    files::Written one;
    file_keys(one, equal);
    sequences.push_back(std::move(one.json));
  }
  add_list(out, "sequences", std::move(sequences));
  file_keys(out, attention, out.formats);
  Fields pattern;
  add_fields(pattern, attention.pattern);
  for (const Field& field : pattern.all()) {
    if (attention.pattern) out.json[field.key] = field.print();
  }
  out.exact = attention.window > 0 || attention.pattern;
}

}  // namespace tilesim
