// The operators of one pass through a model.
#pragma once

#include <string>
#include <vector>

#include "workloads/graph/fusion.hpp"
#include "workloads/graph/precision.hpp"

namespace tilesim {

// Segments: the embedding, one for each kind of layer, and the head; or one layer alone. Phase `generate`
// gives its prefill.
OpGraph build_graph(const Model& model, const Step& step, const Precision& precision, const Fusion& fusion);

// The same before fusion, for some of the layers. The first layer brings the embedding, and the last the
// head.
OpGraph build_stage(const Model& model, const Step& step, const Precision& precision, const Fusion& fusion,
                    LayerRange layers);

// The step's batch, whichever way it was given. Throws InputError if a figure is out of range.
std::vector<Sequences> sequences_of(const Step& step);
Count count_of(const std::vector<Sequences>& sequences);
Count tokens_in(const std::vector<Sequences>& sequences);

// Reasons to doubt a step that can still be simulated.
std::vector<std::string> step_warnings(const Model& model, const Step& step);

// In one sequence and in one step: far beyond any real run, and small enough for products to stay in range.
inline constexpr Count kMaxLength = Count{1} << 32;
inline constexpr Count kMaxTokens = Count{1} << 40;

}  // namespace tilesim
