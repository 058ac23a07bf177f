// Which ways to run a collective a stack would consider.
#pragma once

#include "workloads/ops/collective/lowering.hpp"
#include "workloads/stack/collective_library.hpp"

namespace tilesim {

// The share of what crosses a link that is data, not flags.
inline constexpr EnumArray<Protocol, double> kPayload{{4.0 / 8, 120.0 / 128, 1}};

enum class Method { ring, tree, pat, in_switch, one_shot, two_shot, point_to_point, torus };

struct Candidate {
  Method method;
  Protocol protocol = Protocol::simple;  // of a ring or a tree
};

// Never empty. The fastest of them runs.
std::vector<Candidate> candidates_for(const Collective& collective, const Device& device,
                                      const CollectiveLibrary& library);

}  // namespace tilesim
