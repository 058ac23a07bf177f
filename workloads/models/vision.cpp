#include "workloads/models/vision.hpp"

#include "workloads/models/residual_stream.hpp"

namespace tilesim {
namespace {

constexpr Count kUsualImage = 1024;
constexpr Count kColours = 3;

// An image is resized to whole tokens.
Count tokens_a_side(const Vision& vision, const Step& step) {
  const Count token = vision.patch * vision.merge;
  if (vision.image_size > 0) return vision.image_size / token;
  return std::max<Count>(1, ((step.image_size > 0 ? step.image_size : kUsualImage) + token / 2) / token);
}

Model encoder_of(const Vision& vision) {
  const bool biased = !vision.gated;
  return {.layers = vision.layers,
          .hidden = vision.hidden,
          .heads = vision.heads,
          .kv_heads = vision.heads,
          .head_dim = vision.hidden / vision.heads,
          .intermediate = vision.intermediate,
          .encoder = true,
          .block = vision.block,
          .norm = biased ? Norm::layernorm : Norm::rmsnorm,
          .activation = Activation::gelu,
          .gated = vision.gated,
          .bias = {.qkv = biased, .output = biased, .ffn = biased, .norm = biased},
          .positions = vision.rotary ? Positions::rotary : Positions::none,
          .qk_norm = vision.block == Block::sandwich ? QkNorm::head : QkNorm::none};
}

void add_patches(Builder& builder, const Vision& vision, const Use& states) {
  builder.begin_segment(1);
  const Count values = kColours * vision.frames * vision.patch * vision.patch;
  builder.linear("patch_proj", {values, vision.hidden, builder.precision.plain},
                 builder.activations("pixels", values), states);
  if (vision.position_rows == 0) return;
  const Use table = builder.plain_weights("positions", "weight", {vision.position_rows, vision.hidden});
  builder.add(
      "positions",
      RowOp{RowKind::copy, builder.tokens, vision.hidden, builder.precision.plain.dtype, {RowKind::add}},
      {states, front_of(table, std::min(table.bytes, states.bytes))}, {states});
}

void add_projector(Builder& builder, const Model& model, const Use& states) {
  const Vision& vision = model.vision;
  const LinearFormat& plain = builder.precision.plain;
  const Count merged = vision.merge * vision.merge;
  const Count rows = builder.tokens / merged;
  builder.begin_segment(vision.projectors);
  Use input = builder.activations("final_norm.out", vision.hidden);
  builder.norm("final_norm", states, input, vision.hidden);
  builder.component = Component::embedding;
  Count width = vision.pooled ? vision.hidden : vision.hidden * merged;
  if (vision.pooled) {
    const Use pooled = builder.activations("pool.out", rows, width);
    builder.add("pool", RowOp{RowKind::combine, rows, width, plain.dtype}, {input}, {pooled});
    input = pooled;
  }
  std::vector<Count> widths = vision.projector;
  widths.push_back(model.hidden);
  for (std::size_t index = 0; index < widths.size(); ++index) {
    const std::string name = fmt::format("projector_{}", index + 1);
    const Count next = widths[index];
    const Use output = builder.activations(name + ".out", rows, next);
    builder.add(name, Gemm{1, rows, next, width, plain.dtype, plain.weight_dtype},
                {input, builder.weights(name, {width, next}, plain)}, {output});
    input = output;
    width = next;
    if (index + 1 == widths.size()) break;
    input = builder.activations(name + ".activated", rows, next);
    builder.add(name + "_activation", RowOp{RowKind::gelu, rows, next, plain.dtype}, {output}, {input});
  }
}

}  // namespace

Count image_tokens(const Model& model, const Step& step) {
  const Vision& vision = model.vision;
  if (step.images == 0) {
    if (step.image_size > 0) throw InputError("image_size: needs --images");
    return 0;
  }
  if (vision.layers == 0) throw InputError("images: {} has no vision tower that is modelled", model.name);
  if (vision.image_size > 0 && step.image_size > 0 && step.image_size != vision.image_size) {
    throw InputError(
        "image_size: {} takes images of {} pixels a side; count each tile of a larger one in --images",
        model.name, vision.image_size);
  }
  const Count side = tokens_a_side(vision, step);
  return step.images * side * side;
}

// Checkpoints leave the tower in 16 bits.
void add_vision_tower(OpGraph& graph, const Model& model, const Step& step, const Precision& precision,
                      const Fusion& fusion, Count prompts) {
  const Vision& vision = model.vision;
  const Count side = tokens_a_side(vision, step) * vision.merge;
  const Count images = to_count(product(prompts, step.images));
  if (product(images, side, side) > as_double(kMaxTokens))
    throw InputError("images: have over {:.3g} patches in all", as_double(kMaxTokens));
  Model encoder = encoder_of(vision);
  const Step plain_step{.attention = step.attention};
  Precision wide = precision;
  wide.converted = {};
  wide.of_rules.clear();
  Builder builder(encoder, plain_step, wide, fusion, {{images, side * side, side * side}});
  builder.graph = std::move(graph);
  builder.prefix = kVisionPrefix;
  ResidualStream stream(builder);
  add_patches(builder, vision, stream.states());
  const Count windowed = vision.window > 0 ? vision.layers - vision.global_layers : 0;
  encoder.window_chunks = true;
  if (windowed > 0) stream.add_layers({{mixers().front(), vision.window * vision.window}, windowed});
  if (windowed < vision.layers) stream.add_layers({{mixers().front()}, vision.layers - windowed});
  add_projector(builder, model, stream.states());
  graph = std::move(builder.graph);
}

}  // namespace tilesim
