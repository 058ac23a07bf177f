// How far a step could grow before its memory runs out.
#pragma once

#include <limits>

#include "workloads/graph/memory_use.hpp"
#include "workloads/models/transformer.hpp"

namespace tilesim {

// What is known, without a graph, of how a step's memory grows with its batch.
struct Growth {
  bool cache_in_proportion = false;
  Count only_cache_from = std::numeric_limits<Count>::max();  // the batch from which nothing else grows
};

// It refers to the model. Each size that it tries builds a graph, so nothing is found before it is asked for.
class Headroom {
 public:
  using MemoryOf = std::function<MemoryUse(const Step&)>;
  using Needed = std::function<Bytes(const MemoryUse&)>;

  // `needed` is what counts against `available`, if not the total.
  Headroom(const Model& model, const Step& step, Bytes available, MemoryOf memory_of,
           Needed needed = &MemoryUse::total, Growth growth = {});

  // Phase `generate` holds the KV cache of its last step and the activations of its prefill.
  MemoryUse use() const { return use_of(asked_); }

  // These take what `use` gave, and are 0 if the weights alone do not fit.
  // At this length; of a mixed batch, in whole copies of it.
  Count max_batch(const MemoryUse& use) const;
  // Tokens a sequence at this batch, cached or new; kMaxLength if memory sets no limit.
  Count max_context(const MemoryUse& use) const;

 private:
  MemoryUse use_of(std::vector<Sequences> sequences) const;

  const Model& model_;
  Step step_;
  std::vector<Sequences> asked_;
  Count generated_;
  Bytes available_;
  MemoryOf memory_of_;
  Needed needed_;
  Growth growth_;
};

}  // namespace tilesim
