#include "workloads/models/module_names.hpp"

#include "workloads/models/layers.hpp"

namespace tilesim {
namespace {

// Llama's, and DeepSeek's for what Llama lacks. A family's `names` replace them. A comma parts other names
// for one matrix, a plus parts several matrices, and # is an expert's number.
constexpr std::pair<std::string_view, std::string_view> kUsualNames[]{
    {"roots", "model, model.language_model, language_model.model"},
    {"layers", "layers"},
    {"attention", "self_attn"},
    {"mixer", "mixer"},
    {"ffn", "mlp"},
    {"moe", "mlp"},
    {"shared", "mlp.shared_experts"},
    {"q", "q_proj"},
    {"q_up", "q_b_proj"},
    {"k", "k_proj"},
    {"v", "v_proj"},
    {"o", "o_proj"},
    {"q_down", "q_a_proj"},
    {"kv_down", "kv_a_proj_with_mqa"},
    {"kv_up", "kv_b_proj"},
    {"index_q", "indexer.wq_b"},
    {"index_k", "indexer.wk"},
    {"mixer_in", "in_proj"},
    {"mixer_gates", ""},
    {"mixer_out", "out_proj"},
    {"gate", "gate_proj"},
    {"up", "up_proj"},
    {"down", "down_proj"},
    {"latent", "fc1_latent_proj + fc2_latent_proj"},
    {"experts_gate", "experts.#.gate_proj, experts.gate_up_proj, switch_mlp.gate_proj"},
    {"experts_up", "experts.#.up_proj, experts.gate_up_proj, switch_mlp.up_proj"},
    {"experts_down", "experts.#.down_proj, experts.down_proj, switch_mlp.down_proj"},
    {"layer_input", "per_layer_input_gate + per_layer_projection"},
    {"embedding", "embed_tokens"},
    {"head", "lm_head, language_model.lm_head"}};

using Names = std::vector<std::string>;

Names inside(const Names& parents, const Names& children) {
  Names paths;
  for (const std::string& parent : parents) {
    for (const std::string& child : children)
      paths.push_back(child == "." ? parent : fmt::format("{}.{}", parent, child));
  }
  return paths;
}

class Namer {
 public:
  Namer(const Model& model, const ModelFamily& family, bool every_expert,
        const std::function<void(const StoredMatrix&)>& visit)
      : model_(model),
        spelling_(std::begin(kUsualNames), std::end(kUsualNames)),
        experts_(every_expert ? model.experts.count : 1),
        visit_(visit) {
    for (const auto& [part, names] : family.names) spelling_[part] = names;
  }

  void run() {
    const Names roots = of("roots");
    visit_({Matrix::embedding, 0, inside(roots, of("embedding"))});
    if (!model_.tied_head && model_.head && !model_.encoder) visit_({Matrix::head, 0, of("head")});
    const Names stacks = inside(roots, of("layers"));
    for (layer_ = 0; layer_ < model_.layers; ++layer_)
      add_layer(layer_kind(model_, layer_), inside(stacks, {std::to_string(layer_)}));
    if (!model_.mtp) return;
    Names places = inside(stacks, {std::to_string(layer_)});
    places.emplace_back("mtp.layers.0");
    add_layer(layer_kind(mtp_of(model_), 0), places);
  }

 private:
  Names of(std::string_view part) const { return split(spelling_.at(part), ','); }

  void add(const Names& parents, Matrix matrix, std::string_view part = {}, Count expert = 0) const {
    for (std::string names : split(spelling_.at(part.empty() ? name_of(matrix) : part), '+')) {
      for (std::size_t at = 0; (at = names.find('#')) != std::string::npos;)
        names.replace(at, 1, std::to_string(expert));
      visit_({matrix, layer_, inside(parents, split(names, ','))});
    }
  }

  void add_attention(const LayerKind& kind, const Names& module) const {
    const bool latent = model_.latent.kv_rank > 0;
    const bool low_rank = latent && model_.latent.q_rank > 0;
    add(module, Matrix::q, low_rank ? "q_up" : "q");
    add(module, Matrix::o);
    if (low_rank) add(module, Matrix::q_down);
    if (!kind.shares_cache) add(module, latent ? Matrix::kv_down : Matrix::k);
    if (!kind.shares_cache && !(kind.global && model_.global.keys_as_values))
      add(module, latent ? Matrix::kv_up : Matrix::v);
    if (!kind.indexes) return;
    for (const Matrix matrix : {Matrix::index_q, Matrix::index_k}) add(module, matrix);
  }

  void add_mlp(const Names& module, Matrix gate, Matrix up, Matrix down) const {
    if (model_.gated) add(module, gate, "gate");
    add(module, up, "up");
    add(module, down, "down");
  }

  void add_layer(const LayerKind& kind, const Names& layer) const {
    if (kind.mixer->attends) {
      add_attention(kind, inside(layer, of("attention")));
    } else if (kind.mixer->add != nullptr) {
      for (const Matrix matrix : {Matrix::mixer_in, Matrix::mixer_gates, Matrix::mixer_out})
        add(inside(layer, of("mixer")), matrix);
    }
    if (model_.layer_embedding.dim > 0) add(layer, Matrix::layer_input);
    if (kind.ffn && !kind.experts) add_mlp(inside(layer, of("ffn")), Matrix::gate, Matrix::up, Matrix::down);
    if (!kind.experts) return;
    if (model_.experts.shared_intermediate > 0)
      add_mlp(inside(layer, of("shared")), Matrix::shared_up, Matrix::shared_up, Matrix::shared_down);
    const Names module = inside(layer, of("moe"));
    if (model_.experts.latent > 0) add(module, Matrix::latent);
    for (Count expert = 0; expert < experts_; ++expert) {
      if (model_.gated) add(module, Matrix::experts_up, "experts_gate", expert);
      for (const Matrix matrix : {Matrix::experts_up, Matrix::experts_down}) add(module, matrix, {}, expert);
    }
  }

  const Model& model_;
  std::map<std::string_view, std::string_view> spelling_;
  Count experts_;
  const std::function<void(const StoredMatrix&)>& visit_;
  Count layer_ = 0;
};

}  // namespace

void for_each_matrix(const Model& model, const ModelFamily& family, bool every_expert,
                     const std::function<void(const StoredMatrix&)>& visit) {
  constexpr double kMostExperts = 1e6;
  if (every_expert && product(model.layers, model.experts.count) > kMostExperts)
    throw InputError("names single experts, and the model has over {:.0f}", kMostExperts);
  Namer(model, family, every_expert, visit).run();
}

}  // namespace tilesim
