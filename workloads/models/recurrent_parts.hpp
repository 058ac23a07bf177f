// What the mixers that keep a state have in common.
#pragma once

#include "workloads/models/layers.hpp"

namespace tilesim {

// Engines give a batch's prompts to one kernel, and its decoding sequences to another.
struct StateRun {
  Count sequences;
  Count tokens;
  Count longest;
  bool decoding;
  bool alone;  // the batch has no other kind

  // With "_update" for the decodes of a mixed batch.
  std::string named(const std::string& name) const { return decoding && !alone ? name + "_update" : name; }
  // As equal sequences of whole tokens. A serial walk lasts as long as the longest, so `walked` keeps to
  // that.
  Sequences even() const { return {sequences, tokens / sequences}; }
  Sequences walked() const;
};
std::vector<StateRun> runs_of(const Builder& builder);

// The first rows of a tensor with a row for each token, for prompts, or the last for decodes.
Use rows_of(const Builder& builder, const StateRun& run, Count rows, const Use& all);

// A causal convolution of `channels`, which end `input` and may be of two sections.
class Convolution {
 public:
  Convolution(Builder& builder, std::string name, const Dim& channels, Count taps);
  void add(const StateRun& run, const Use& input, const Use& output) const;

 private:
  Builder& builder_;
  std::string name_;
  Dim channels_;
  Count taps_;
  Use weights_;
};

// For each of a run's sequences, of which a kernel that takes them as `walked` touches its share.
Use add_state(Builder& builder, const std::string& name, const StateRun& run, const Dim& size);

// An RMS norm of `pieces` rows a token, times the SiLU of `gate`.
Use add_gated_norm(Builder& builder, const std::string& name, const Use& input, const Use& gate,
                   const Dim& width, Count pieces, const Dim& parameters);

}  // namespace tilesim
