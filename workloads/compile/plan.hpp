// From a graph to launches: each kernel with its mapping chosen, and its traffic traced through the caches.
#pragma once

#include <optional>

#include "hw_models/machine/program.hpp"
#include "workloads/compile/conditions.hpp"

namespace tilesim {

struct Plan {
  // The launches before `end` that no earlier operator has.
  struct Op {
    const Operator* op;
    std::size_t end;
  };
  Program program;
  std::vector<Op> ops;
  std::vector<std::vector<Alternative>> alternatives;  // for each launch, when inspected
};

// What the search chose for each stage that tunes, in order. It is used again for as long as their sizes
// stay.
struct Choices {
  std::vector<Bytes> sizes;
  std::vector<std::optional<Mapping>> mappings;
};

// The plan refers to the graph.
Plan make_plan(const OpGraph& graph, const Device& device, const Stack& stack, const Conditions& conditions,
               Choices& choices, Progress progress = {});

}  // namespace tilesim
