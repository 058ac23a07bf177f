// The two branches of a layer: a mixer, which passes information between tokens, and a feed-forward network.
// Each reads `input` and writes `output`, both as wide as the residual stream.
#pragma once

#include "workloads/models/builder.hpp"

namespace tilesim {

struct Heads {
  Count count;
  std::string_view name;
  bool copied = false;  // where there are fewer than devices
};

// A kind of mixer is a file, mixer_NAME.cpp, and its entry in mixers.cpp.
struct Mixer {
  // A whole number that it adds to a model's keys.
  struct Key {
    const char* name;
    std::string_view meaning;
    Count fallback;
    Bounds bounds;
    Count of(const Model& model) const {
      const auto found = model.mixer_sizes.find(name);
      return found == model.mixer_sizes.end() ? fallback : found->second;
    }
  };

  std::string_view name;  // in a model's `mixers`. The names of its operators begin with it
  void (*add)(Builder& builder, const LayerKind& kind, const Use& input, const Use& output);  // null for none
  bool attends = false;    // it takes a window and a pattern
  std::string_view title;  // of its weights in `model show`, unless it attends
  std::vector<Key> keys = {};
  // Of one that keeps a state. Throws InputError if its keys contradict each other.
  void (*check)(const Model& model) = nullptr;
  // What tensor parallelism divides.
  std::vector<Heads> (*heads)(const Model& model, const LayerKind& kind) = nullptr;
};

// Attention comes first.
const std::vector<const Mixer*>& mixers();
// Throws InputError for an unknown name.
const Mixer& mixer_named(std::string_view name);

void add_dense_ffn(Builder& builder, const Use& input, const Use& output);
void add_experts(Builder& builder, const Use& input, const Use& output);

// A gated or plain MLP, whose operators' names begin with `prefix`.
void add_mlp(Builder& builder, const std::string& prefix, Count width, std::array<Matrix, 3> gate_up_down,
             const Use& input, const Use& output);

}  // namespace tilesim
