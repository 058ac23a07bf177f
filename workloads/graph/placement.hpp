// Where tensors live, other than in main memory.
#pragma once

#include <string>
#include <vector>

#include "hw_models/residency.hpp"
#include "support/fields.hpp"

namespace tilesim {

enum class Role { weights, kv_cache, activations };
constexpr auto names_of(Role /*unused*/) { return names("weights", "kv_cache", "activations"); }

// A share of a tensor lives in a backing level, or is pinned in a cache.
struct Home {
  std::string level;
  double share = 1;
};

struct Placement {
  EnumArray<Role, std::vector<Home>> homes{};  // of the tensors that name none of their own
  Bytes prefetch{256 << 20};
};

void add_fields(Fields& fields, Placement& placement);

// Throws InputError for a level that the hardware lacks or that cannot hold a tensor, and for shares over 1.
Shares shares_of(const std::vector<Home>& homes, const Hardware& hardware);
EnumArray<Role, Shares> shares_of(const Placement& placement, const Hardware& hardware);

}  // namespace tilesim
