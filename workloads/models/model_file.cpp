#include "workloads/models/model_file.hpp"

#include <algorithm>

#include "support/files.hpp"
#include "workloads/models/family.hpp"
#include "workloads/models/hub_cache.hpp"
#include "workloads/models/import.hpp"
#include "workloads/models/text_config.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;

Config read_config(const fs::path& path) {
  const std::string text = read_text(path, limits::kConfigBytes);
  return at_place(path.string(), [&] { return Config::parse(text); });
}

Model load_config(const fs::path& path, std::string name) {
  const Config config = read_config(path);
  Model model = at_place(path.string(), [&] { return import_config(config); });
  model.name = std::move(name);
  // Model Optimizer describes its checkpoints in a file of their own.
  const fs::path beside = path.parent_path() / "hf_quant_config.json";
  std::error_code ignored;
  if (path.filename() != "config.json" || !fs::exists(beside, ignored)) return model;
  Model described = model;
  const Config quantization = read_config(beside).table("quantization");
  at_place(beside.string(),
           [&] { import_quantization(quantization, text_config_of(config).family, described); });
  if (!model.quantization.weights) return described;
  if (!model.quantization.kv_cache) model.quantization.kv_cache = described.quantization.kv_cache;
  return model;
}

std::string name_from(const fs::path& path) {
  if (path.filename() != "config.json") return path.stem().string();
  return fs::absolute(path).lexically_normal().parent_path().filename().string();
}

// A family supplies features; a preset or file that is the base of another supplies sizes too.
void apply(Document& document, Model& model) {
  const Fields fields = fields_of(model);
  model.name = document.preset ? document.origin : name_from(document.origin);
  if (const auto family = document.take("family")) {
    at_place(document.origin, [&] {
      for (const auto& [key, value] : load_family(*family).model) fields.set(key, value);
    });
  }
  fields.set(document);
  if (model.heads == 0) return;
  if (model.kv_heads == 0) model.kv_heads = model.heads;
  if (model.head_dim == 0 && model.hidden % model.heads == 0) model.head_dim = model.hidden / model.heads;
}

Model load_toml(std::string_view source) {
  Model model;
  for (Document& document : model_catalog().open_with_bases(source)) apply(document, model);
  at_place(source, [&] { check_model(model); });
  return model;
}

}  // namespace

Model load_model(std::string_view source) {
  const std::string word = lower(source);
  if (constexpr std::string_view kMtp = ":mtp"; word.ends_with(kMtp))
    return mtp_of(load_model(source.substr(0, source.size() - kMtp.size())));
  if (model_catalog().has(source) || word.ends_with(".toml")) return load_toml(source);
  std::error_code ignored;
  const fs::path path =
      fs::is_directory(source, ignored) ? fs::path(source) / "config.json" : fs::path(source);
  if (fs::exists(source, ignored) || word.ends_with(".json")) return load_config(path, name_from(path));
  if (const auto cached = cached_config(source)) return load_config(*cached, std::string(source));
  if (source.find('/') == std::string_view::npos)
    throw unknown_name("model", source, model_catalog().names());
  throw InputError("{}: no such file or folder, and no such model in the Hugging Face cache ({})", source,
                   hub_cache().string());
}

void change_model(Model& model, const Settings& settings) {
  if (settings.empty()) return;
  Model changed = model;
  const Fields fields = fields_of(changed);
  at_place("model", [&] {
    for (const auto& [key, value] : settings) fields.set(key, value);
  });
  // Without grouping of its own, a model that gains or loses heads stays multi-head.
  const bool regrouped = std::ranges::count(settings, "kv_heads", &Setting::first) > 0;
  if (!regrouped && model.kv_heads == model.heads) changed.kv_heads = changed.heads;
  at_place("model", [&] { check_model(changed); });
  model = std::move(changed);
}

std::string model_toml(Model model) {
  return fmt::format("format_version = {}\n{}", kFormatVersion, fields_of(model).toml());
}

}  // namespace tilesim
