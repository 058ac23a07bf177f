// The layouts that suit a model, and how they divide its layers and its batch.
#pragma once

#include "workloads/models/step.hpp"

namespace tilesim {

// Throws InputError, with the values that would work, if a degree does not suit the model.
void check_layout(const Layout& layout, const Model& model);

// Why engines would refuse to load these weights in this layout; empty if they would not.
std::string cut_scale_blocks(const Layout& layout, const Model& model, const Precision& precision);

struct LayoutChoices {
  std::vector<Layout> layouts;
  // Degrees that divide the devices and do not suit the model, with the reason.
  std::vector<std::string> passed_over;
};

// Every tp, pp, dp and ep that suits the model on exactly this many devices, with the rest as in `held`.
LayoutChoices layouts_of(const Model& model, Count devices, const Layout& held = {});

// What each of `parts` devices has of every sequence.
std::vector<Sequences> context_share(std::vector<Sequences> batch, Count parts);

// The layers of each pipeline stage. Those left over go to the middle, since the ends have the embedding and
// head.
std::vector<LayerRange> stages_of(const Model& model, Count pp);

// The same where a stage ends with the layer that brings its products past their share, of which the head has
// its own.
std::vector<LayerRange> stages_by_work(const Model& model, Count pp);

// One of `parts` shares of a batch, dealt round with the longest first. So share 0 is the largest.
std::vector<Sequences> share_of(std::vector<Sequences> batch, Count parts, Count part);

}  // namespace tilesim
