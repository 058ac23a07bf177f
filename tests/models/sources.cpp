// Presets, files, folders, the Hugging Face cache and --set.
#include "models.hpp"

using namespace tilesim;

namespace {

std::string config_with_layers(int layers) {
  return fmt::format(R"({{"model_type": "llama", "num_hidden_layers": {}, "hidden_size": 64,
      "num_attention_heads": 2, "intermediate_size": 128, "vocab_size": 100}})",
                     layers);
}

}  // namespace

TEST_CASE("every preset survives being written and read") {
  const Scratch scratch;
  for (const std::string& name : model_catalog().names()) {
    const std::string text = model_toml(load_model(name));
    CHECK_THAT(text, Says("name = \"" + name + '"'));
    CHECK(model_toml(load_model(scratch.write("copy.toml", text))) == text);
  }
}

TEST_CASE("presets have the sizes that their makers state") {
  for (const auto& [name, billions] : std::vector<std::pair<std::string, double>>{{"llama-3-8b", 8.03},
                                                                                  {"llama-3-70b", 70.6},
                                                                                  {"llama-3.1-405b", 405.9},
                                                                                  {"qwen2-1.5b", 1.544},
                                                                                  {"qwen2.5-14b", 14.77},
                                                                                  {"qwen3-32b", 32.76},
                                                                                  {"qwen3-235b-a22b", 235.1},
                                                                                  {"kimi-k2", 1026},
                                                                                  {"gpt-oss-120b", 116.8},
                                                                                  {"gemma-3-27b", 27.0},
                                                                                  {"opt-1.3b", 1.316},
                                                                                  {"gpt2-large", 0.774},
                                                                                  {"gpt3-2.7b", 2.65},
                                                                                  {"gpt3-175b", 174.6}}) {
    INFO(name);
    CHECK(model_size(load_model(name)).parameters == Approx(billions * 1e9).epsilon(0.002));
  }
  CHECK(model_size(load_model("mixtral-8x7b")).active_parameters == Approx(12.9e9).epsilon(0.005));
  CHECK(model_size(load_model("qwen3-235b-a22b")).active_parameters == Approx(22e9).epsilon(0.01));
}

TEST_CASE("names ignore case, and a near miss is pointed out") {
  CHECK(load_model("LLaMA-2-7B").name == "llama-2-7b");
  CHECK_THROWS_WITH(load_model("lama-2-7b"), Says("did you mean 'llama-2-7b'"));
  CHECK_THROWS_WITH(load_model("absent.json"), Says("absent.json"));
}

TEST_CASE("a folder gives its config, its name and Model Optimizer's file") {
  const Scratch scratch;
  scratch.write("tiny/config.json", config_with_layers(3));
  CHECK(load_model(scratch.path("tiny")).layers == 3);
  CHECK(load_model(scratch.path("tiny/")).name == "tiny");
  scratch.write("tiny/hf_quant_config.json", R"({"quantization": {"quant_algo": "FP8"}})");
  CHECK(load_model(scratch.path("tiny")).quantization.weights == DType::fp8);
  CHECK_THROWS_WITH(load_model(scratch.path()), Says("config.json"));
}

TEST_CASE("an id is looked up in the local cache, on its main branch") {
  const Scratch scratch;
  scratch.write("models--Acme--Tiny/refs/main", "bbb\n");
  scratch.write("models--Acme--Tiny/snapshots/bbb/config.json", config_with_layers(2));
  scratch.write("models--Acme--Tiny/snapshots/aaa/config.json", config_with_layers(1));
  setenv("HF_HUB_CACHE", scratch.path().c_str(), 1);
  CHECK(load_model("acme/tiny").layers == 2);
  CHECK_THROWS_WITH(load_model("acme/other"), Says("Hugging Face cache") && Says(scratch.path()));
  unsetenv("HF_HUB_CACHE");
}

TEST_CASE("a TOML file starts from a base or a family") {
  const Scratch scratch;
  const auto load = [&](const std::string& body) {
    return load_model(scratch.write("mine.toml", "format_version = 1\n" + body));
  };
  const Model grouped = load("base = 'llama-2-7b'\nkv_heads = 8");
  CHECK(grouped.name == "mine");
  CHECK(model_size(grouped).kv_bytes_per_token.value == 131'072);
  const Model fresh =
      load("family = 'qwen3'\nlayers = 2\nhidden = 512\nheads = 8\nintermediate = 64\nvocab = 10");
  CHECK(fresh.qk_norm == QkNorm::head);
  CHECK(fresh.head_dim == 64);
  CHECK_THROWS_WITH(load("layers = 2"), Says("mine.toml: hidden: is needed"));
  CHECK_THROWS_WITH(load("base = 'gpt2'\nlayer = 2"), Says("mine.toml:3") && Says("did you mean 'layers'"));
  CHECK_THROWS_WITH(load("family = 'lama'"), Says("did you mean 'llama'"));
}

TEST_CASE("a model is changed like hardware, and checked again") {
  CHECK(changed("llama-2-7b", {{"layers", "x2"}}).layers == 64);
  CHECK(changed("llama-2-7b", {{"heads", "48"}}).kv_heads == 48);
  CHECK(changed("llama-3-8b", {{"heads", "48"}}).kv_heads == 8);
  CHECK_FALSE(changed("gpt-oss-20b", {{"quantization.weights", "none"}}).quantization.weights);
  CHECK_THROWS_WITH(changed("llama-2-7b", {{"kv_heads", "5"}}),
                    Says("kv_heads: 5 KV heads do not divide 32"));
  CHECK_THROWS_WITH(changed("llama-2-7b", {{"kv_head", "8"}}), Says("did you mean 'kv_heads'"));
  CHECK_THROWS_WITH(changed("llama-2-7b", {{"experts.count", "8"}}), Says("experts.top_k: is needed"));
  CHECK_THROWS_WITH(changed("deepseek-v3", {{"kv_heads", "8"}}), Says("kv_heads: latent attention"));
}
