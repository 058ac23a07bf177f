// The vision towers of transformers' multimodal classes, with the sizes that each has by default.
#include <cmath>

#include "support/limits.hpp"
#include "workloads/models/import.hpp"

namespace tilesim {
namespace {

Count size_in(const Config& config, std::string_view key, Count otherwise, Count most = limits::kHeads) {
  const Count size = config.count(key, otherwise);
  if (size < 1 || size > most) throw InputError("{}: must be from 1 to {}", key, most);
  return size;
}

constexpr Count kMostSide = 256;

Vision with_sizes(const Config& config, Vision vision) {
  vision.layers = size_in(config, config.has("depth") ? "depth" : "num_hidden_layers", vision.layers);
  vision.hidden = size_in(config, config.has("embed_dim") ? "embed_dim" : "hidden_size", vision.hidden);
  vision.heads = size_in(config, config.has("num_heads") ? "num_heads" : "num_attention_heads", vision.heads);
  vision.intermediate = size_in(config, "intermediate_size", vision.intermediate);
  vision.patch = size_in(config, "patch_size", vision.patch, kMostSide);
  vision.frames = size_in(config, "temporal_patch_size", vision.frames, kMostSide);
  vision.merge = size_in(config, "spatial_merge_size", vision.merge, kMostSide);
  if (vision.image_size == 0) return vision;
  vision.image_size = size_in(config, "image_size", vision.image_size);
  const Count side = vision.image_size / vision.patch;
  vision.position_rows = std::min(side * side, limits::kWidth);
  return vision;
}

Vision qwen_tower(const Config& config, std::string_view type) {
  Vision vision{.layers = 32,
                .hidden = 1280,
                .heads = 16,
                .intermediate = 3420,
                .rotary = true,
                .frames = 2,
                .merge = 2};
  if (type == "qwen2_vl") {
    // Its hidden_size is the language model's.
    Config own = config;
    own.fill("embed_dim", "1280");
    vision = with_sizes(own, vision);
    vision.intermediate = vision.hidden * size_in(config, "mlp_ratio", 4, kMostSide);
  } else if (type == "qwen2_5_vl") {
    vision = with_sizes(config, vision);
    vision.gated = true;
    vision.window = std::clamp<Count>(size_in(config, "window_size", 112) / vision.patch, 1, kMostSide);
    vision.global_layers =
        config.has("fullatt_block_indexes") ? std::ssize(config.list("fullatt_block_indexes")) : 4;
  } else {
    vision = with_sizes(config, {.layers = 27,
                                 .hidden = 1152,
                                 .heads = 16,
                                 .intermediate = 4304,
                                 .rotary = true,
                                 .patch = 16,
                                 .frames = 2,
                                 .merge = 2});
    vision.position_rows = size_in(config, "num_position_embeddings", 2304);
    if (type.starts_with("qwen3_vl"))
      vision.projectors +=
          config.has("deepstack_visual_indexes") ? std::ssize(config.list("deepstack_visual_indexes")) : 3;
  }
  vision.projector = {std::min(vision.hidden * vision.merge * vision.merge, limits::kWidth)};
  return vision;
}

Count side_of(Count tokens) { return static_cast<Count>(std::sqrt(as_double(tokens))); }

Vision gemma3_tower(const Config& config, const Config& file) {
  Vision vision = with_sizes(config, {.layers = 12,
                                      .hidden = 768,
                                      .heads = 12,
                                      .intermediate = 3072,
                                      .patch = 16,
                                      .image_size = 224,
                                      .pooled = true});
  vision.merge = std::clamp<Count>(
      vision.image_size / vision.patch / side_of(size_in(file, "mm_tokens_per_image", 256)), 1, kMostSide);
  return vision;
}

// Its processor scales an image to a budget of tokens.
Vision gemma4_tower(const Config& config, const Config& file) {
  Vision vision = with_sizes(config, {.layers = 16,
                                      .hidden = 768,
                                      .heads = 12,
                                      .intermediate = 3072,
                                      .block = Block::sandwich,
                                      .gated = true,
                                      .rotary = true,
                                      .patch = 16,
                                      .pooled = true});
  vision.merge = size_in(config, "pooling_kernel_size", 3, 16);
  vision.position_rows = 2 * size_in(config, "position_embedding_size", 10240);
  vision.image_size =
      std::min(side_of(size_in(file, "vision_soft_tokens_per_image", 280)) * vision.merge * vision.patch,
               limits::kHeads);
  return vision;
}

std::optional<Vision> tower_of(const Config& config, const Config& file, Count hidden) {
  const std::string type = file.text("model_type");
  if (std::ranges::count(
          names("qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"), type) > 0)
    return qwen_tower(config, type);
  if (type == "gemma3") return gemma3_tower(config, file);
  if (type == "gemma4") return gemma4_tower(config, file);
  if (type == "llama4") {
    return with_sizes(config, {.layers = 34,
                               .hidden = 768,
                               .heads = 16,
                               .intermediate = 5632,
                               .rotary = true,
                               .image_size = 448,
                               .merge = 2,
                               .projector = {size_in(config, "projector_input_dim", 4096),
                                             size_in(config, "projector_output_dim", 4096)}});
  }
  if (config.text("model_type") == "pixtral" && (type == "mistral3" || type == "llava")) {
    Vision vision = with_sizes(config, {.layers = 24,
                                        .hidden = 1024,
                                        .heads = 16,
                                        .intermediate = 4096,
                                        .gated = true,
                                        .rotary = true,
                                        .patch = 16,
                                        .projector = {hidden}});
    if (type == "llava") return vision;
    vision.merge = size_in(file, "spatial_merge_size", 2, kMostSide);
    vision.projector = {vision.hidden, hidden};
    return vision;
  }
  if (type == "llava" && config.text("model_type") == "clip_vision_model")
    return with_sizes(config, {.layers = 12,
                               .hidden = 768,
                               .heads = 12,
                               .intermediate = 3072,
                               .patch = 32,
                               .image_size = 224,
                               .projector = {hidden}});
  return std::nullopt;
}

}  // namespace

void import_vision(const Config& file, Model& model) {
  if (const Config config = file.table("vision_config"); !config.empty()) {
    at_place("vision_config", [&] {
      const std::optional<Vision> tower = tower_of(config, file, model.hidden);
      if (!tower)
        model.notes.emplace_back("the vision tower is not modelled: only the language model is simulated");
      model.vision = tower.value_or(Vision{});
      check_model(model);
    });
  }
  if (file.is_set("audio_config"))
    model.notes.emplace_back("the audio tower is not modelled: only the language model is simulated");
}

}  // namespace tilesim
