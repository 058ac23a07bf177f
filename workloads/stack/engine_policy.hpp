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
  fields.add("engine.mixes", engine.mixes,
             "prefills and decodes can share a step; if not, prefills go first");
  fields.add("engine.admission", engine.admission,
             "KV cache that a new request needs free: prompt, share (plus part of the outputs to come) or "
             "whole (plus its output)");
  fields.add("engine.page_tokens", engine.page_tokens, {1, 1 << 16},
             "tokens in one page (block) of the KV cache");
  fields.add("engine.memory_classes", engine.memory_classes, {1, 1e9},
             "device memory sizes, in GiB, from which batch_tokens and max_batch take their next entry");
  fields.add("engine.batch_tokens", engine.batch_tokens, {1, 1 << 24},
             "most tokens in a step, for each memory class; empty for memory.prefill_tokens");
  fields.add("engine.max_batch", engine.max_batch, {1, 1 << 20},
             "most requests that run at once, for each memory class");
  fields.add(
      "engine.fraction_of", engine.fraction_of,
      "what memory_fraction limits: everything, weights_and_cache, or the KV cache's share of free_memory");
  fields.add("engine.memory_fraction", engine.memory_fraction, {0.01, 1},
             "default share of memory that the engine may use, like vLLM's gpu_memory_utilization");
  fields.add("engine.prefix_cache", engine.prefix_cache,
             "prefix caching: keeps the KV cache of prompts for later requests that begin alike");
  fields.add("engine.plans_ahead", engine.plans_ahead,
             "the scheduler plans one step ahead, so a new request misses the next step");
  fields.add("engine.graph_tokens", engine.graph_tokens, {0, 1 << 24},
             "most tokens for which a step with prefills uses piecewise CUDA graphs around attention");
  fields.add("engine.poll_steps", engine.poll_steps, {1, 1e6},
             "decode steps between the scheduler's checks for new requests");
  fields.add("engine.rank_wait_steps", engine.rank_wait_steps, {0, 1e6},
             "most steps that a data-parallel rank delays a prefill until the other ranks have one");
  fields.add("engine.spare_tokens", engine.spare_tokens, {0, 1 << 20},
             "tokens of KV cache that a disaggregated decode pool keeps free for each request");
  fields.add("engine.launch_host", engine.launch_host, {0, 300e-6},
             "host time for each launch in a step with prefills, which no whole CUDA graph covers");
  fields.add("engine.request_host", engine.request_host, {0, 0.2},
             "host time per request, from the client to the scheduler and back with the first token");
  fields.add("engine.token_host", engine.token_host, {0, 30e-6},
             "host time to tokenise each token of a prompt");
}

}  // namespace tilesim
