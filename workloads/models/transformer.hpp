// The operators of one pass through a model.
#pragma once

#include <string>
#include <vector>
#include "workloads/models/step.hpp"

namespace tilesim {

// Segments: the embedding, one for each kind of layer, and the head; or one layer alone. Of a range of
// layers, the first brings the embedding and the last the head. Phase `generate` gives its prefill. Nothing
// is sharded or fused yet, but for the projections that `fusion` keeps in one matrix.
OpGraph build_graph(const Model& model, const Step& step, const Precision& precision, const Fusion& fusion,
                    std::optional<LayerRange> range = {});

// The step's batch, whichever way it was given. Throws InputError if a figure is out of range.
std::vector<Sequences> sequences_of(const Step& step);
Count count_of(const std::vector<Sequences>& sequences);
Count tokens_in(const std::vector<Sequences>& sequences);

// Reasons to doubt a step that can still be simulated.
std::vector<std::string> step_warnings(const Model& model, const Step& step);

}  // namespace tilesim
