// What one rank does in a step, summed up in the few figures that its time depends on.
#pragma once

#include "workloads/ops/attention/attention.hpp"

namespace tilesim::serving {

struct Batch {
  Count decodes = 0;
  double contexts = 0;  // of all the decodes, with their new tokens
  double longest = 0;
  Count prompt_tokens = 0;
  double prompt_squares = 0;              // each chunk's tokens, squared
  double prompt_reach = 0;                // each chunk's tokens, times those that are cached before it
  std::vector<Sequences> sequences = {};  // only where each step is simulated by itself

  bool empty() const { return decodes == 0 && prompt_tokens == 0; }

  void add_chunk(Count tokens, Count cached) {
    prompt_tokens += tokens;
    prompt_squares += product(tokens, tokens);
    prompt_reach += product(tokens, cached);
  }

  // Once each decode has made so many more tokens.
  void grow(double tokens) {
    contexts += tokens * as_double(decodes);
    longest += tokens;
  }
};

}  // namespace tilesim::serving
