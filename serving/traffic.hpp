// The requests that a server is sent.
#pragma once

#include <cstdint>

#include "workloads/models/step.hpp"
#include "workloads/run/serving_load.hpp"

namespace tilesim::serving {

using PrefixId = std::int32_t;
inline constexpr PrefixId kNoPrefix = -1;

// A stretch of tokens with which several prompts may go on, after those of its parent.
struct PrefixBlock {
  PrefixId parent = kNoPrefix;
  Count end = 0;  // tokens from the start of the prompt
};

struct Request {
  Seconds arrival;
  Count seq = 0;
  Count out_len = 0;
  PrefixId prefix = kNoPrefix;  // its last block
  std::uint32_t line = 0;       // of its file
};

struct Traffic {
  std::vector<Request> requests;  // in order of arrival
  std::vector<PrefixBlock> prefixes;
  std::string path;  // empty if they were drawn

  // "trace.csv:12", or "request 12".
  std::string place_of(std::size_t request) const;
};

// Lengths, gaps and prefixes each have a random stream, so a change to one leaves the others as they were.
Traffic draw_traffic(const Step& lengths, const ServingLoad& load);

// Gives each prompt one of the load's shared prefixes.
void share_prefixes(Traffic& traffic, const ServingLoad& load);

}  // namespace tilesim::serving
