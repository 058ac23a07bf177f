// Every kind of mixer.
#include <algorithm>

#include "workloads/models/layers.hpp"

namespace tilesim {

// NOLINTBEGIN(readability-redundant-declaration): the linter sees a folder as one unit
const Mixer& attention_mixer();
const Mixer& conv_mixer();
const Mixer& delta_mixer();
const Mixer& mamba_mixer();
// NOLINTEND(readability-redundant-declaration)

const std::vector<const Mixer*>& mixers() {
  static const Mixer none{.name = "none", .add = nullptr};
  static const std::vector<const Mixer*> all{&attention_mixer(), &conv_mixer(), &delta_mixer(),
                                             &mamba_mixer(), &none};
  return all;
}

const Mixer& mixer_named(std::string_view name) {
  const auto found = std::ranges::find(mixers(), name, &Mixer::name);
  if (found != mixers().end()) return **found;
  std::vector<std::string> known;
  for (const Mixer* mixer : mixers()) known.emplace_back(mixer->name);
  throw unknown_name("mixer", name, known);
}

}  // namespace tilesim
