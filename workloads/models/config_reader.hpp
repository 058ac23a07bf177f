// Copies a config's values into a model, so that every complaint names the config's own key.
#pragma once

#include <algorithm>

#include "workloads/models/model_file.hpp"
#include "workloads/models/text_config.hpp"

namespace tilesim {

// Cuts a list of layers to the shortest that gives it when repeated.
template <class Value>
void shorten(std::vector<Value>& layers) {
  Count period = 1;
  while (!std::equal(layers.begin() + period, layers.end(), layers.begin())) ++period;
  layers.resize(static_cast<std::size_t>(period));
}

class ConfigReader {
 public:
  explicit ConfigReader(const TextConfig& read) : text(read), config(read.config), family(read.family) {}

  const TextConfig& text;
  const Config& config;
  const ModelFamily& family;
  Model model;
  const Fields fields = fields_of(model);

  // Sets the model's `key` from the config's `source`, if that has a value.
  bool copy(std::string_view source, std::string_view key);
  void require(std::string_view source, std::string_view key);
  Count positive(std::string_view source, Count otherwise) const;
  // An entry for each layer, or none.
  std::vector<std::string> of_layers(std::string_view source) const;
  // Whether a layer is among those that a list of numbers names, counted from `first`.
  std::function<bool(Count)> listed(std::string_view source, Count first = 0) const;
  LayerPattern pattern_where(const std::function<bool(Count)>& holds) const;
  void check() const;

 private:
  std::string misspelling_of(std::string_view source) const;

  Settings sources_;  // the config's key for each of the model's
};

// The parts of an import.
void read_layers(ConfigReader& in);
void read_experts(ConfigReader& in);

}  // namespace tilesim
