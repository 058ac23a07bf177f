// How an engine schedules requests, and what its host spends on them.
#pragma once

#include <vector>

#include "support/fields.hpp"

namespace tilesim {

// What the cache must have room for before a request starts: its prompt, also a share of what all running
// requests may still write, or also its whole output.
enum class Admission { prompt, share, whole };
constexpr auto names_of(Admission /*unused*/) { return names("prompt", "share", "whole"); }

// What an engine's memory setting is a fraction of.
enum class FractionOf { everything, weights_and_cache, free_memory };
constexpr auto names_of(FractionOf /*unused*/) {
  return names("everything", "weights_and_cache", "free_memory");
}

struct EnginePolicy {
  bool mixes = true;
  Admission admission = Admission::prompt;
  Count page_tokens = 16;
  std::vector<Count> memory_classes;
  std::vector<Count> batch_tokens;
  std::vector<Count> max_batch{1024};
  FractionOf fraction_of = FractionOf::free_memory;
  double memory_fraction = 0.95;
  bool prefix_cache = true;
  bool plans_ahead = true;
  Count graph_tokens = 0;
  Count poll_steps = 1;
  Count rank_wait_steps = 30;
  Count spare_tokens = 512;

  Seconds launch_host;
  Seconds request_host;
  Seconds token_host;
};

inline void add_fields(Fields& fields, EnginePolicy& engine) {
  fields.add("engine.mixes", engine.mixes, "prompts and decodes share a step; if not, prompts go first");
  fields.add("engine.admission", engine.admission, "room that a new request needs: prompt, share or whole");
  fields.add("engine.page_tokens", engine.page_tokens, {1, 1 << 16}, "in a page of the KV cache");
  fields.add("engine.memory_classes", engine.memory_classes, {1, 1e9},
             "GiB of device memory from which the next two lists take their later entries");
  fields.add("engine.batch_tokens", engine.batch_tokens, {1, 1 << 24},
             "most tokens in a step; without any, memory.prefill_tokens");
  fields.add("engine.max_batch", engine.max_batch, {1, 1 << 20}, "most running requests");
  fields.add("engine.fraction_of", engine.fraction_of,
             "the memory fraction holds everything or weights_and_cache, or is the cache's of free_memory");
  fields.add("engine.memory_fraction", engine.memory_fraction, {0.01, 1}, "unless a run gives its own");
  fields.add("engine.prefix_cache", engine.prefix_cache,
             "keeps the beginnings of prompts for later requests");
  fields.add("engine.plans_ahead", engine.plans_ahead,
             "a new request misses the step that is already planned");
  fields.add("engine.graph_tokens", engine.graph_tokens, {0, 1 << 24},
             "up to this many, a step with prompts runs from graphs, but for its attention");
  fields.add("engine.poll_steps", engine.poll_steps, {1, 1e6}, "decode steps between looks for new requests");
  fields.add("engine.rank_wait_steps", engine.rank_wait_steps, {0, 1e6},
             "for which a data-parallel rank's prompt waits until the other ranks have one too");
  fields.add("engine.spare_tokens", engine.spare_tokens, {0, 1 << 20},
             "that a decode pool keeps free for each request");
  fields.add("engine.launch_host", engine.launch_host, {0, 300e-6},
             "the host's time for each operator of a step that has no graph");
  fields.add("engine.request_host", engine.request_host, {0, 0.2},
             "from the client to the scheduler, and from there back with the first token");
  fields.add("engine.token_host", engine.token_host, {0, 30e-6}, "to tokenise each token of a prompt");
}

}  // namespace tilesim
