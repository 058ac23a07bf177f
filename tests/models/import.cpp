// Configs, by feature.
#include "models.hpp"
#include "workloads/models/family.hpp"

using namespace tilesim;

namespace {

// One letter a layer: W for a window and E for experts, or else a dot.
std::string layers_of(const Model& model) {
  std::string letters;
  for (Count index = 0; index < model.layers; ++index) {
    const LayerKind kind = layer_kind(model, index);
    letters += kind.window > 0 ? 'W' : kind.experts ? 'E' : '.';
  }
  return letters;
}

Model quantised(std::string_view members) {
  return small_model("llama", fmt::format(R"("quantization_config": {{{}}})", members));
}

}  // namespace

TEST_CASE("every family imports a plain config") {
  for (const std::string& family : family_catalog().names()) {
    INFO(family);
    const bool latent = load_family(family).rule("attention") == "latent";
    const bool experts = !load_family(family).rule("expert_width").empty();
    std::string more = R"("rotary_dim": 16)";
    if (experts) more += R"(, "num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 64)";
    if (latent)
      more += R"(, "kv_lora_rank": 64, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16, "v_head_dim": 32)";
    if (family == "gemma4") more += R"(, "enable_moe_block": true)";
    if (family == "kimi_linear") more += R"(, "linear_attn_config": {"full_attn_layers": [4, 8]})";
    if (family == "nemotron_h") more += R"(, "hybrid_override_pattern": "M*-EM*-EM*-E")";
    const Model model = small_model(family, more);
    CHECK((model.experts.count == 8) == experts);
    CHECK((model.latent.kv_rank == 64) == latent);
    CHECK(model_size(model).parameters > 12 * 1024 * 1024);
  }
}

TEST_CASE("a family's defaults fill what the config leaves out") {
  CHECK(small_model("llama").kv_heads == 32);
  CHECK(small_model("llama").head_dim == 32);
  CHECK_FALSE(small_model("llama").tied_head);
  CHECK(small_model("mistral").kv_heads == 8);
  CHECK(small_model("mistral").window == 4096);
  CHECK(small_model("mistral", R"("sliding_window": null)").window == 0);
  CHECK(small_model("gemma").tied_head);
  CHECK(small_model("gemma").head_dim == 256);
  CHECK(small_model("gpt_bigcode").kv_heads == 1);
  CHECK(small_model("gpt_neox").block == Block::parallel_two_norms);
  CHECK(small_model("gpt_neox", R"("use_parallel_residual": false)").block == Block::pre_norm);
  CHECK(small_model("qwen2", R"("attention_bias": false)").bias.qkv);
  CHECK(small_model("llama", R"("attention_bias": true)").bias.output);
  CHECK_FALSE(small_model("starcoder2", R"("use_bias": false)").bias.ffn);
  CHECK(small_model("cohere", R"("use_qk_norm": true)").qk_norm == QkNorm::full);
}

TEST_CASE("Falcon's three layouts") {
  const Model multi_query = small_model("falcon", R"("num_kv_heads": 32)");
  CHECK(multi_query.kv_heads == 1);
  CHECK(multi_query.block == Block::parallel);
  const Model grouped = small_model("falcon", R"("new_decoder_architecture": true, "num_kv_heads": 8)");
  CHECK(grouped.kv_heads == 8);
  CHECK(grouped.block == Block::parallel_two_norms);
  const Model serial =
      small_model("falcon", R"("multi_query": false, "parallel_attn": false, "alibi": true)");
  CHECK(serial.kv_heads == 32);
  CHECK(serial.block == Block::pre_norm);
  CHECK(serial.positions == Positions::alibi);
}

TEST_CASE("OPT-350M projects its embedding and norms after each add") {
  const Model model = small_model("opt", R"("num_hidden_layers": 24, "num_attention_heads": 16,
      "vocab_size": 50272, "word_embed_proj_dim": 512, "do_layer_norm_before": false)");
  CHECK(model_size(model).parameters == 331'196'416);
}

TEST_CASE("which layers have a window") {
  CHECK(layers_of(small_model("gemma2")) == "W.W.W.W.W.W.");
  CHECK(layers_of(small_model("gemma3_text")) == "WWWWW.WWWWW.");
  CHECK(layers_of(small_model("cohere2", R"("sliding_window_pattern": 3)")) == "WW.WW.WW.WW.");
  CHECK(layers_of(small_model("qwen2", R"("sliding_window": 64, "max_window_layers": 9)")) == "............");
  CHECK(layers_of(small_model("qwen2", R"("use_sliding_window": true, "max_window_layers": 9)")) ==
        ".........WWW");
  CHECK(layers_of(small_model("gemma2", R"("num_hidden_layers": 3,
      "layer_types": ["full_attention", "sliding_attention", "sliding_attention"])")) == ".WW");
}

TEST_CASE("which layers have experts") {
  const std::string experts = R"("num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 64,)";
  CHECK(layers_of(small_model("glm4_moe", experts + R"("first_k_dense_replace": 3)")) == "...EEEEEEEEE");
  CHECK(layers_of(small_model("glm4_moe", experts + R"("moe_layer_freq": 2)")) == "..E.E.E.E.E.");
  CHECK(layers_of(small_model(
            "qwen3_moe", experts + R"("decoder_sparse_step": 2, "mlp_only_layers": [3])")) == ".E...E.E.E.E");
  CHECK(small_model("glm4_moe", experts + R"("n_shared_experts": 3)").experts.shared_intermediate == 192);
}

TEST_CASE("layers are grouped as counting them one by one would") {
  const Model model = changed("deepseek-v2-lite", {{"layers", "101"},
                                                   {"window", "64"},
                                                   {"window_pattern", "1,1,0"},
                                                   {"experts.pattern", "1,0,1,1"},
                                                   {"experts.first_layer", "17"}});
  REQUIRE(layer_groups(model).size() == 4);
  for (const LayerGroup& group : layer_groups(model)) {
    Count count = 0;
    for (Count index = 0; index < model.layers; ++index)
      count += layer_kind(model, index) == group.kind ? 1 : 0;
    CHECK(group.count == count);
  }
}

TEST_CASE("a nested config takes its family's sizes, and the tower is mentioned") {
  const Model model = from_json(R"({"model_type": "llava", "vision_config": {"hidden_size": 1024},
      "text_config": {"model_type": "llama", "max_position_embeddings": 4096}})");
  CHECK(model_size(model).parameters == 6'738'415'616);
  CHECK_THAT(join(model.notes, ";"), Says("vision tower"));
}

TEST_CASE("Python's bare Infinity and NaN are read, and strings are left alone") {
  CHECK(small_model("llama", R"("limit": [-Infinity, Infinity, NaN])").layers == 12);
  CHECK_THROWS_WITH(small_model(R"(a\"NaN)"), Says("'a\"NaN'"));
}

TEST_CASE("a bad config is refused with its file, key and cause") {
  CHECK_THROWS_WITH(from_json("{\"a\": "), Says("config.json: not valid JSON"));
  CHECK_THROWS_WITH(from_json("[1]"), Says("JSON object"));
  CHECK_THROWS_WITH(from_json("{}"), Says("model_type: is needed"));
  CHECK_THROWS_WITH(from_json(R"({"model_type": "gpt2"})"), Says("n_layer: is needed"));
  CHECK_THROWS_WITH(small_model("rwkv"), Says("model_type: the architecture 'rwkv' is not modelled"));
  CHECK_THROWS_WITH(small_model("mixtral"), Says("num_local_experts: is needed"));
  CHECK_THROWS_WITH(small_model("deepseek_v3"), Says("kv_lora_rank: is needed"));
  CHECK_THROWS_WITH(small_model("gpt2", R"("n_embd": 768)"), Says("n_embd: is 768, but hidden_size is 1024"));
  CHECK_THROWS_WITH(small_model("mixtral", R"("num_local_experts": 4, "num_experts_per_tok": 5)"),
                    Says("num_experts_per_tok: a token cannot choose 5 of 4"));
  for (const auto& [members, complaint] :
       Settings{{R"("hidden_size": null)", "hidden_size: is needed"},
                {R"("intermediate_size": null)", "intermediate_size: is needed"},
                {R"("intermediate_size": [1, 2])", "intermediate_size: "},
                {R"("num_hidden_layers": 0)", "num_hidden_layers: must be at least 1"},
                {R"("num_hidden_layers": 2.5)", "num_hidden_layers: '2.5' is not a whole number"},
                {R"("num_attention_heads": 7)", "num_attention_heads: 7 heads do not divide"},
                {R"("num_key_value_heads": 5)", "num_key_value_heads: 5 KV heads do not divide 32"},
                {R"("hidden_act": "xielu")", "hidden_act: the activation 'xielu'"},
                {R"("layer_types": ["full_attention"])", "layer_types: lists 1 layers"},
                {R"("layer_types": ["sliding_attention"], "num_hidden_layers": 1)", "sliding_window: "},
                {R"("layer_types": ["mamba"])", "layer_types: mamba layers"},
                {R"("attention_chunk_size": 8192)", "attention_chunk_size: chunked attention"},
                {R"("is_encoder_decoder": true)", "is_encoder_decoder: "},
                {R"("num_local_experts": 8)", "num_local_experts: model_type llama has no experts"}}) {
    CHECK_THROWS_WITH(small_model("llama", members), Says("config.json: " + complaint));
  }
}

TEST_CASE("each dialect of quantization_config gives its formats") {
  const auto formats = [](std::string_view members) {
    const Quantization scheme = quantised(members).quantization;
    return fmt::format("{} {} {}{}", scheme.weights ? name_of(*scheme.weights) : "-",
                       scheme.activations ? name_of(*scheme.activations) : "-", scheme.group,
                       scheme.zero_point ? "z" : "");
  };
  CHECK(formats(R"("quant_method": "awq", "bits": 4, "group_size": 64)") == "int4 - 64z");
  CHECK(formats(R"("quant_method": "gptq", "bits": 8, "group_size": -1, "sym": true)") == "int8 - 0z");
  CHECK(formats(R"("quant_method": "fp8")") == "fp8 fp8 0");
  CHECK(formats(R"("quant_method": "fp8", "weight_block_size": [128, 128])") == "fp8_block fp8 0");
  CHECK(formats(R"("quant_method": "mxfp4")") == "mxfp4 - 0");
  CHECK(formats(R"("quant_method": "modelopt", "quant_algo": "NVFP4")") == "nvfp4 nvfp4 0");
  CHECK(formats(
            R"("quant_method": "compressed-tensors", "config_groups": {"group_0": {"input_activations": null,
      "weights": {"type": "int", "num_bits": 4, "group_size": 32, "symmetric": true}}})") == "int4 - 32");
  CHECK(formats(R"("quant_method": "compressed-tensors", "config_groups": {"group_0": {
      "weights": {"type": "int", "num_bits": 8}, "input_activations": {"type": "int", "num_bits": 8}}})") ==
        "int8 int8 0");
  CHECK(formats(R"("quant_method": "bitsandbytes", "load_in_4bit": true)") == "int4 - 64");
  CHECK(formats(R"("bits": 8, "group_size": 32)") == "int8 - 32");
  CHECK_THROWS_WITH(quantised(R"("quant_method": "hqq")"),
                    Says("quantization_config: quant_method: 'hqq' is not modelled"));
  CHECK_THROWS_WITH(quantised(R"("quant_method": "gptq", "bits": 3)"), Says("bits: 3-bit"));
  CHECK_THROWS_WITH(quantised(R"("quant_method": "compressed-tensors", "config_groups": {
      "a": {"weights": {"type": "int", "num_bits": 4}}, "b": {"weights": {"type": "float", "num_bits": 8}}})"),
                    Says("config_groups: several formats"));
}

TEST_CASE("modules that a checkpoint leaves alone stay 16-bit") {
  const auto ignoring = [](std::string_view patterns) {
    return quantised(fmt::format(R"("quant_method": "fp8", "ignored_layers": [{}])", patterns));
  };
  const Model usual = ignoring(R"("lm_head", "re:.*mlp.gate$", "visual.blocks.0.attn.qkv")");
  CHECK(usual.quantization.converted[Module::attention]);
  CHECK(usual.quantization.converted[Module::ffn]);
  CHECK(usual.notes.empty());

  std::vector<std::string> each_layer;
  each_layer.reserve(12);
  for (int layer = 0; layer < 12; ++layer)
    each_layer.push_back(fmt::format(R"("model.layers.{}.self_attn*")", layer));
  for (const Model& model : {ignoring(R"("re:.*self_attn.*")"), ignoring(join(each_layer, ","))}) {
    CHECK(shape_of<Gemm>(graph_of(model, {}), "qkv_proj").weight_dtype == DType::bf16);
    CHECK(shape_of<Gemm>(graph_of(model, {}), "down_proj").weight_dtype == DType::fp8);
    CHECK(model.notes.empty());
  }
}
