#include "workloads/models/builder.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kUsualTensors = 32;
constexpr std::size_t kUsualOps = 16;  // of a layer

}  // namespace

Builder::Builder(const Model& built, const Step& asked, const Precision& formats, const Fusion& fusion,
                 std::vector<Sequences> batch)
    : model(built),
      step(asked),
      precision(formats),
      merged_projections(fusion.projections),
      shared_stream_tokens(fusion.shared_stream_tokens),
      sequences(std::move(batch)),
      tokens(tokens_in(sequences)) {
  graph.tensors.reserve(kUsualTensors);
}

LinearFormat Builder::format_of(Matrix matrix) const {
  if (const std::size_t rule = kind.rules[matrix]; rule > 0 && !precision.of_rules.empty())
    return precision.of_rules[rule - 1];
  const std::optional<Module> module = module_of(matrix);
  return module ? precision.format_of(*module) : precision.plain;
}

Use Builder::activations(std::string_view name, Count rows, const Dim& width) {
  return graph.add_tensor(std::string(prefix).append(name), Role::activations, {rows, width},
                          precision.plain.dtype);
}

Use Builder::weights(std::string_view owner, Shape shape, const LinearFormat& format) {
  return graph.add_tensor(std::string(prefix).append(owner).append(".weight"), Role::weights,
                          std::move(shape), format.weight_dtype, format.weight_size);
}

Use Builder::plain_weights(std::string_view owner, std::string_view part, Shape shape) {
  return graph.add_tensor(std::string(prefix).append(owner).append(".").append(part), Role::weights,
                          std::move(shape), precision.plain.weight_dtype);
}

void Builder::begin_segment(Count repeats) {
  graph.segments.push_back({{}, as_double(repeats)});
  graph.segments.back().ops.reserve(repeats > 1 ? kUsualOps : 2);
}

Operator& Builder::add(std::string_view name, Attributes attributes, Uses reads, Uses writes) {
  std::vector<Operator>& ops = graph.segments.back().ops;
  ops.push_back({std::string(prefix).append(name), component, std::move(attributes), std::move(reads),
                 std::move(writes)});
  return ops.back();
}

void Builder::row_op(std::string_view name, RowKind work, const Dim& cols, Uses reads, Uses writes) {
  add(name, RowOp{work, tokens, cols.count(), precision.plain.dtype, {}, work == RowKind::rope},
      std::move(reads), std::move(writes));
}

void Builder::linear(std::string_view name, const Linear& layer, const Use& input, const Use& output) {
  Uses reads{input, weights(name, {layer.inputs, layer.outputs}, layer.format)};
  if (layer.bias) reads.push_back(plain_weights(name, "bias", {layer.outputs}));
  add(name,
      Gemm{1, tokens, layer.outputs.count(), layer.inputs.count(), layer.format.dtype,
           layer.format.weight_dtype},
      std::move(reads), {output});
}

Use Builder::linear(std::string_view name, const Linear& layer, const Use& input) {
  const Use output = activations(std::string(name) + ".out", layer.outputs);
  linear(name, layer, input, output);
  return output;
}

void Builder::linears(std::string_view merged, std::span<const Projection> layers, const Linear& together,
                      const Use& input, const Use& output) {
  const auto agrees = [&](const Projection& layer) { return format_of(layer.matrix) == together.format; };
  if (merged_projections && layers.size() > 1 && std::ranges::all_of(layers, agrees))
    return linear(merged, together, input, output);
  Bytes written;
  for (const Projection& layer : layers) {
    linear(layer.name, {together.inputs, layer.outputs, format_of(layer.matrix), together.bias}, input,
           part_of(output, written, bytes_of(layer.outputs)));
    written += bytes_of(layer.outputs);
  }
}

void Builder::norm(std::string_view name, Uses inputs, Uses outputs, Count width, Count rows_per_token,
                   const Dim& parameters) {
  if (parameters.count() > 0)
    inputs.push_back(plain_weights(name, "weight", {(model.bias.norm ? 2 : 1) * parameters}));
  const RowKind work = model.norm == Norm::rmsnorm ? RowKind::rmsnorm : RowKind::layernorm;
  const RowOp shape{work, tokens * rows_per_token, width, precision.plain.dtype,
                    {},   work == RowKind::rmsnorm};
  add(name, shape, std::move(inputs), std::move(outputs)).component = Component::norm;
}

}  // namespace tilesim
