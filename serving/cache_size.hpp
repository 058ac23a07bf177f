// How much of the KV cache a request takes, and how large an engine makes that cache.
#pragma once

#include "workloads/run/answer.hpp"

namespace tilesim::serving {

// On one device. Every figure is a whole number of bytes, so that sums are exact.
struct CacheSize {
  Bytes state;     // of recurrent layers, whatever the length
  Bytes full;      // for each token, of the layers that keep them all
  Bytes windowed;  // for each token of the window, of the others
  double window = 0;
  double page = 1;  // tokens

  Bytes token() const { return full + windowed; }

  Bytes of(double tokens) const {
    const double paged = std::ceil(tokens / page) * page;
    return state + full * paged + windowed * std::min(paged, window);
  }
};

struct CachePlan {
  CacheSize size;
  Bytes capacity;
  MemoryUse use;  // without the cache
  Bytes reserve;
};

struct StepLimits {
  Count max_batch = 0;
  Count batch_tokens = 0;
};

// Of settled runs of a step. Throws InputError if the weights leave no room for a cache.
CachePlan plan_cache(const Run& model, const Run* drafter, const Setup& setup, StepLimits limits);

}  // namespace tilesim::serving
