#include "workloads/models/config_reader.hpp"

#include <set>

#include "support/limits.hpp"
#include "support/spelling.hpp"

namespace tilesim {

bool ConfigReader::copy(std::string_view source, std::string_view key) {
  sources_.emplace_back(key, text.spelling(source));
  if (!config.table(source).empty()) throw InputError("{}: expected a value, not an object", source);
  if (const std::string hint = misspelling_of(source); !hint.empty()) model.notes.push_back(hint);
  if (!config.has(source)) return false;
  at_place(text.spelling(source), [&] {
    if (parse_scale(config.text(source))) throw InputError("'{}' is not a number", config.text(source));
    // A size may stand for a flag.
    const std::string value = config.text(source);
    fields.find(key)->parse(model.mixer_sizes.contains(key) && (value == "true" || value == "false")
                                ? (value == "true" ? "1" : "0")
                                : value);
  });
  return true;
}

// A config has many keys that are no business of ours, so only one that stands in for ours is suspect.
std::string ConfigReader::misspelling_of(std::string_view source) const {
  const std::string meant = text.spelling(source);
  const auto is_meant = [&](const std::string& key) { return key == meant || key == source; };
  if (std::ranges::any_of(text.keys, is_meant)) return "";
  const auto typed =
      std::ranges::find_if(text.keys, [&](const auto& key) { return is_misspelling(key, meant); });
  if (typed == text.keys.end()) return "";
  return fmt::format("the config's key '{}' is not read; did you mean '{}'?", *typed, meant);
}

void ConfigReader::require(std::string_view source, std::string_view key) {
  if (copy(source, key)) return;
  const std::string hint = misspelling_of(source);
  throw InputError("{}: is needed, but missing or null{}", text.spelling(source),
                   hint.empty() ? "" : "; " + hint);
}

Count ConfigReader::positive(std::string_view source, Count otherwise) const {
  const Count value = config.count(source, otherwise);
  if (value < 1 || value > limits::kWidth)
    throw InputError("{}: is needed, from 1 to {}", source, limits::kWidth);
  return value;
}

// Names the config's key in place of the model's.
void ConfigReader::check() const {
  try {
    check_model(model);
  } catch (const InputError& error) {
    const std::string_view complaint = error.what();
    const std::string_view key = complaint.substr(0, complaint.find(':'));
    const auto source = std::ranges::find(sources_, key, &Setting::first);
    if (source == sources_.end()) throw;
    throw InputError("{}{}", source->second, complaint.substr(key.size()));
  }
}

std::vector<std::string> ConfigReader::of_layers(std::string_view source) const {
  std::vector<std::string> entries = config.list(source);
  if (!entries.empty() && std::ssize(entries) != model.layers) {
    throw InputError("{}: lists {} layers, but {} is {}", source, entries.size(),
                     text.spelling("num_hidden_layers"), model.layers);
  }
  return entries;
}

std::function<bool(Count)> ConfigReader::listed(std::string_view source, Count first) const {
  std::set<Count> layers;
  for (const std::string& index : config.list(source))
    layers.insert(at_place(source, [&] { return parse_count(index); }) - first);
  return [layers](Count index) { return layers.contains(index); };
}

LayerPattern ConfigReader::pattern_where(const std::function<bool(Count)>& holds) const {
  LayerPattern layers;
  for (Count index = 0; index < model.layers; ++index) layers.push_back(holds(index) ? 1 : 0);
  shorten(layers);
  return layers == LayerPattern{1} ? LayerPattern{} : layers;
}

}  // namespace tilesim
