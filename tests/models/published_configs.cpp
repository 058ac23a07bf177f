// Real configs, from the data folder beside the checkout.
#include "models.hpp"
#include "support/csv.hpp"

using namespace tilesim;

namespace {

std::string published(std::string_view name) { return fmt::format("{}/models/{}", TILESIM_SHARED, name); }

}  // namespace

TEST_CASE("every published config comes out as expected.csv says", "[shared]") {
  const CsvTable table = read_csv(published("expected.csv"), "file");
  REQUIRE(table.rows.size() >= 30);
  for (const CsvRow& row : table.rows) {
    const std::string path = published(table.cell(row, "file"));
    INFO(path);
    // The list of recent models has what became of the others.
    if (table.cell(row, "expect") == "refuse" && path.find("Nemotron-Super") == std::string::npos) continue;
    if (table.cell(row, "expect") == "refuse") {
      CHECK_THROWS_WITH(load_model(path), Says(path) && Says("not modelled"));
      continue;
    }
    const Model model = load_model(path);
    const ModelSize size = model_size(model);
    const double pooler = model.encoder ? product(model.hidden, model.hidden + 1) : 0;
    CHECK(size.parameters + pooler == parse_number(table.cell(row, "parameters")));
    CHECK(size.kv_bytes_per_token.value == parse_number(table.cell(row, "kv_bytes_per_token")));
  }
}

TEST_CASE("every recent config comes out as its expected.csv says", "[shared]") {
  const CsvTable table = read_csv(published("recent/expected.csv"), "file");
  REQUIRE(table.rows.size() >= 20);
  for (const CsvRow& row : table.rows) {
    if (table.cell(row, "expect") != "ok") continue;
    INFO(table.cell(row, "file"));
    const Model model = load_model(published(fmt::format("recent/{}", table.cell(row, "file"))));
    const ModelSize size = model_size(model);
    for (const auto& [column, value] : {std::pair("parameters", size.parameters),
                                        {"kv_bytes_per_token", size.kv_bytes_per_token.value},
                                        {"weight_bytes", memory_of(model, {}).weights.value}}) {
      if (!table.cell(row, column).empty())
        CHECK(value == Approx(parse_number(table.cell(row, column))).epsilon(1e-6));
    }
  }
}

TEST_CASE("published configs are refused by their feature", "[shared]") {
  CHECK_THROWS_WITH(load_model(published("recent/DeepSeek-V4-Flash")), Says("compressed sparse attention"));
  CHECK_THROWS_WITH(load_model(published("recent/qwen3-8b-dflash")), Says("DFlash"));
  CHECK_THROWS_WITH(load_model(published("nvidia--Llama-3_3-Nemotron-Super-49B-v1.json")),
                    Says("block_configs"));
}

TEST_CASE("a preset is the model that its config describes", "[shared]") {
  for (const auto& [preset, file] : Settings{{"llama-2-7b", "meta-llama--Llama-2-7b-hf"},
                                             {"llama-2-13b", "meta-llama--Llama-2-13b-hf"},
                                             {"llama-2-70b", "meta-llama--Llama-2-70b-hf"},
                                             {"llama-3.1-8b", "meta-llama--Meta-Llama-3.1-8B"},
                                             {"llama-3.1-70b", "meta-llama--Meta-Llama-3.1-70B"},
                                             {"llama-3.2-1b", "meta-llama--Llama-3.2-1B-Instruct"},
                                             {"mistral-7b", "mistralai--Mistral-7B-v0.1"},
                                             {"mixtral-8x7b", "mistralai--Mixtral-8x7B-v0.1"},
                                             {"qwen2.5-7b", "Qwen--Qwen2.5-7B-Instruct"},
                                             {"qwen3-8b", "Qwen--Qwen3-8B"},
                                             {"qwen3-30b-a3b", "Qwen--Qwen3-30B-A3B"},
                                             {"deepseek-v2-lite", "deepseek-ai--DeepSeek-V2-Lite"},
                                             {"deepseek-v3", "deepseek-ai--DeepSeek-V3"},
                                             {"gpt-oss-20b", "openai--gpt-oss-20b"},
                                             {"gemma-2-9b", "google--gemma-2-9b"},
                                             {"gemma-3-4b", "google--gemma-3-4b-it"},
                                             {"phi-3-mini", "microsoft--Phi-3-mini-4k-instruct"},
                                             {"gpt2", "openai-community--gpt2"},
                                             {"bert-base", "google-bert--bert-base-uncased"},
                                             {"qwen3.5-27b", "Qwen--Qwen3.5-27B"},
                                             {"qwen3.5-122b-a10b", "recent/Qwen3.5-122B-A10B/config"},
                                             {"qwen3-next-80b-a3b", "recent/Qwen3-Coder-Next-Base/config"},
                                             {"deepseek-v3.2", "recent/DeepSeek-V3.2/config"},
                                             {"glm-5", "recent/GLM-5/config"},
                                             {"gemma-4-31b", "recent/gemma-4-31B-it/config"},
                                             {"gemma-4-e4b", "recent/gemma-4-E4B-it/config"},
                                             {"granite-4.0-h-small", "recent/granite-4.0-h-small/config"},
                                             {"minimax-m2", "recent/MiniMax-M2.7/config"}}) {
    Model imported = load_model(published(file + ".json"));
    imported.name = preset;
    CHECK(model_toml(imported) == model_toml(load_model(preset)));
  }
}

TEST_CASE("a 4-bit saving applies only to the linear layers", "[shared]") {
  const Model model = load_model(published("Qwen--Qwen2-VL-2B-Instruct-AWQ.json"));
  CHECK(memory_of(model, {}).weights.value == 1'147'724'800);
  CHECK_THAT(join(step_warnings(model, {}), ";"), Says("vision tower"));
}
