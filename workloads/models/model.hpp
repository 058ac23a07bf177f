// A transformer's architecture: its sizes, and the features that change what it computes or stores.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>
#include "workloads/graph/sharded_step.hpp"
#include "workloads/ops/interface/precision.hpp"

namespace tilesim {

enum class Norm { rmsnorm, layernorm };
constexpr auto names_of(Norm /*unused*/) { return names("rmsnorm", "layernorm"); }

// Where a layer's norms stand, for a branch f (attention or the FFN).
enum class Block {
  pre_norm,            // x + f(norm(x))
  post_norm,           // norm(x + f(x))
  output_norm,         // x + norm(f(x))
  sandwich,            // x + norm(f(norm(x)))
  parallel,            // x + attention(norm(x)) + ffn(norm(x)), with one norm for both
  parallel_two_norms,  // the same with a norm each
};
constexpr auto names_of(Block /*unused*/) {
  return names("pre_norm", "post_norm", "output_norm", "sandwich", "parallel", "parallel_two_norms");
}

enum class Positions { rotary, learned, alibi, none };
constexpr auto names_of(Positions /*unused*/) { return names("rotary", "learned", "alibi", "none"); }

// `gelu_new` is GELU's tanh approximation, written as a formula of elementwise operations.
enum class Activation { silu, gelu, gelu_new, relu };
constexpr auto names_of(Activation /*unused*/) { return names("silu", "gelu", "gelu_new", "relu"); }

// A norm on queries and keys: over each head with weights that heads share, with weights for every head, or
// with no weights and only where they are rotated.
enum class QkNorm { none, head, full, plain };
constexpr auto names_of(QkNorm /*unused*/) { return names("none", "head", "full", "plain"); }

// 1 for each layer that has a feature and 0 for each that lacks it, repeated through the model. Empty, all
// do.
using LayerPattern = std::vector<Count>;

struct Biases {
  bool qkv = false;
  bool output = false;
  bool ffn = false;
  bool router = false;
  bool head = false;
  bool norm = false;
};

// Multi-head latent attention. The model's `head_dim` includes `rope_dim`.
struct Latent {
  Count kv_rank = 0;  // 0 for ordinary attention
  Count q_rank = 0;   // 0 where queries are projected directly
  Count rope_dim = 0;
  Count v_dim = 0;
};

struct Experts {
  Count count = 0;  // 0 for a dense model
  Count top_k = 0;
  Count intermediate = 0;
  Count shared_intermediate = 0;  // of all the shared experts together
  bool shared_gate = false;
  Count first_layer = 0;  // those before it are dense
  LayerPattern pattern;
  Count latent = 0;        // the width that routed experts work in, if it is not the residual stream's
  bool own_norms = false;  // the routed and the shared ones are normalised apart
  Count groups = 1;        // a token's experts lie in `top_groups` of so many
  Count top_groups = 1;
};

// Where the layers without a window differ from those with one. A size of 0 is the model's own.
struct GlobalLayers {
  Count head_dim = 0;
  Count kv_heads = 0;
  bool keys_as_values = false;  // one projection makes both, and both are cached
  bool rotary = true;
};

// What chooses the keys of sparse attention.
struct Indexer {
  Count top_k = 0;  // 0 for dense attention
  Count heads = 64;
  Count head_dim = 128;
  LayerPattern pattern;  // a layer without one takes the last choice that was made
};

// A second embedding, of which each layer takes a slice.
struct LayerEmbedding {
  Count dim = 0;  // 0 for none
  Count vocab = 0;
};

// The last layers have no keys or values of their own, and read those of the last layer of their kind that
// has.
struct SharedCache {
  Count layers = 0;
  bool double_ffn = false;
};

// How a drafter joins each token's embedding to its target's hidden states.
enum class Draft { none, eagle, eagle3, mtp };
constexpr auto names_of(Draft /*unused*/) { return names("none", "eagle", "eagle3", "mtp"); }

// A transformer over the patches of an image, whose outputs become tokens of the prompt.
struct Vision {
  Count layers = 0;  // 0 for none
  Count hidden = 0;
  Count heads = 0;
  Count intermediate = 0;
  Block block = Block::pre_norm;
  bool gated = false;
  bool rotary = false;
  Count position_rows = 0;
  Count patch = 14;              // pixels a side
  Count frames = 1;              // in a patch; a still image is repeated
  Count image_size = 0;          // pixels a side; 0 if it takes any
  Count merge = 1;               // patches a side that become one token
  bool pooled = false;           // they are averaged, and not laid side by side
  Count window = 0;              // patches a side that attend to each other
  Count global_layers = 0;       // that have no window
  std::vector<Count> projector;  // the widths between the merged patches and the language model
  Count projectors = 1;
};

struct Model {
  std::string name;
  std::vector<std::string> notes;  // what its source has and this leaves out

  Count layers = 0;
  Count hidden = 0;
  Count heads = 0;
  Count kv_heads = 0;
  Count head_dim = 0;
  Count intermediate = 0;  // of a dense FFN
  Count vocab = 0;
  Count trained_length = 0;  // 0 if unknown

  bool encoder = false;  // no mask, KV cache or head
  Block block = Block::pre_norm;
  Norm norm = Norm::rmsnorm;
  bool embedding_norm = false;
  bool final_norm = true;
  Activation activation = Activation::silu;
  bool gated = true;
  bool tied_head = false;
  bool head = true;
  Count head_outputs = 0;  // where it is not the whole vocabulary
  Biases bias;

  Positions positions = Positions::rotary;
  double rotary_share = 1;        // of each head
  Count extra_position_rows = 0;  // in a learned table, beyond the trained length
  Count token_types = 0;
  Count embedding_dim = 0;  // where it is projected to and from `hidden`; else 0

  QkNorm qk_norm = QkNorm::none;
  bool queries_scaled = false;
  bool fp32_softmax = true;  // in the reference code
  bool attention_sinks = false;
  bool attention_gate = false;
  bool window_chunks = false;  // the window does not slide: a token sees its own chunk of that length
  Count window = 0;
  LayerPattern window_pattern;
  GlobalLayers global;
  SharedCache shared_cache;
  Indexer indexer;

  std::vector<std::string> mixers;  // of each layer, repeated through the model; empty for attention in all
  std::map<std::string, Count, std::less<>> mixer_sizes;  // by the keys that the kinds of mixer bring
  DType state_dtype = DType::fp32;
  LayerPattern ffn_pattern;
  Latent latent;
  Experts experts;
  Quantization quantization;
  LayerEmbedding layer_embedding;
  Draft draft = Draft::none;
  bool mtp = false;         // it comes with a multi-token-prediction layer
  Count target_hidden = 0;  // of a drafter's target, where it is not its own
  Vision vision;
};

struct Mixer;

// What can differ between the layers of one model.
struct LayerKind {
  const Mixer* mixer = nullptr;
  Count window = 0;
  bool experts = false;
  bool ffn = true;
  bool global = false;  // it takes the model's `global` sizes, whatever window a step gives it
  bool shares_cache = false;
  bool indexes = false;
  // For each matrix, 1 + the first of `Quantization::matrices` that has its scheme; 0 if no rule applies.
  EnumArray<Matrix, std::uint16_t> rules{};

  friend bool operator==(const LayerKind&, const LayerKind&) = default;
};

struct LayerGroup {
  LayerKind kind;
  Count count = 0;

  friend bool operator==(const LayerGroup&, const LayerGroup&) = default;
};

LayerKind layer_kind(const Model& model, Count index);

// Each kind once, in order of first appearance.
std::vector<LayerGroup> layer_groups(const Model& model, LayerRange range);
inline std::vector<LayerGroup> layer_groups(const Model& model) {
  return layer_groups(model, {0, model.layers});
}

// Its multi-token-prediction layer as a model of its own. Throws InputError if it has none.
Model mtp_of(Model model);

// Throws InputError, starting with the key at fault, if a size is missing or contradicts another.
void check_model(const Model& model);

}  // namespace tilesim
