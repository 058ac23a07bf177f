// Sizes, formats and what fits.
#include "models.hpp"
#include "workloads/run/headroom.hpp"

using namespace tilesim;

namespace {

constexpr Bytes kCard{80e9};

struct Room {
  MemoryUse use;
  bool fits;
  Count max_batch;
  Count max_context;
};

Room capacity(const Model& model, const Step& step, Bytes available = kCard,
              const Workspace& workspace = nullptr) {
  const Headroom headroom(model, step, available, [&](const Step& tried) {
    return memory_use(build_graph(model, tried, {}, {}), workspace);
  });
  const MemoryUse use = headroom.use();
  return {use, use.total() <= available, headroom.max_batch(use), headroom.max_context(use)};
}

Precision precision_on(std::string_view device, std::string_view model, const Step& step = {}) {
  return resolve_precision(load_model(model), step, load_hardware(device));
}

std::string formats(const Precision& precision) {
  return fmt::format("{} x {}, kv {}, attention {}", name_of(precision.dtype),
                     name_of(precision.weight_dtype), name_of(precision.kv_dtype),
                     name_of(precision.attention_dtype));
}

}  // namespace

TEST_CASE("Llama-2-7B's parameters by part") {
  const ModelSize size = model_size(load_model("llama-2-7b"));
  CHECK(size.parts == decltype(size.parts){{"Embedding and head", 262'144'000},
                                           {"QKV", 1'610'612'736},
                                           {"Output projection", 536'870'912},
                                           {"FFN", 4'328'521'728},
                                           {"Norms", 266'240}});
  CHECK(size.parameters == 6'738'415'616);
  CHECK(size.active_parameters == size.parameters);
  CHECK(size.kv_bytes_per_token.value == 524'288);
}

TEST_CASE("Llama-2-7B's KV cache overtakes its weights at 25,705 tokens") {
  const MemoryUse use = memory_of(load_model("llama-2-7b"), {.phase = Phase::decode, .seq = 25'705});
  CHECK(use.weights.value == 2 * 6'738'415'616);
  CHECK(use.kv_cache / use.weights == Approx(1).margin(0.5 / 25'705));
}

TEST_CASE("4-bit weights pay for their scales, and spare the head") {
  const Model model = load_model("llama-2-7b");
  const MemoryUse wide = memory_of(model, {});
  const MemoryUse narrow = memory_of(model, {.weight_dtype = DType::int4});
  const Bytes saved = wide.weights_by_component[Component::ffn] - narrow.weights_by_component[Component::ffn];
  CHECK(saved.value + 4'328'521'728 * 2.5 / 128 == Approx(6.49e9).margin(0.005e9));
  CHECK(narrow.weights_by_component[Component::head] == wide.weights_by_component[Component::head]);
  CHECK(memory_of(model, {.kv_dtype = DType::fp8}).kv_cache == wide.kv_cache / 2);
}

TEST_CASE("window layers hold their window, unless the engine reserves the full length") {
  Step step{.phase = Phase::decode, .batch = 32, .seq = 8192};
  CHECK(memory_of(load_model("gpt-oss-20b"), step).kv_cache.value == 6'543'114'240);
  step.kv_reserve = KvReserve::full;
  CHECK(memory_of(load_model("gpt-oss-20b"), step).kv_cache.value == 12'884'901'888);
}

TEST_CASE("few experts are read at a small batch, but all are stored") {
  const Model model = load_model("mixtral-8x7b");
  for (const auto& [batch, experts] : {std::pair{1, 2.0}, {3, 4.625}, {16, 7.92}}) {
    const Step step{.phase = Phase::decode, .batch = batch};
    const Operator op = op_named(graph_of(model, step), "experts");
    CHECK((op.reads[1].bytes + op.reads[2].bytes).value / (2.0 * 3 * 4096 * 14336) ==
          Approx(experts).margin(5e-4));
    CHECK(memory_of(model, step).weights.value == 2 * 46'702'792'704);
  }
}

TEST_CASE("a generation holds the KV cache of its last step and the activations of its prefill") {
  const Model model = load_model("llama-3.1-8b");
  CHECK(capacity(model, {.phase = Phase::generate, .out_len = 1}).use.kv_cache.value == 134'217'728);
  const MemoryUse use = capacity(model, {.phase = Phase::generate, .out_len = 128}).use;
  CHECK(use.kv_cache.value == 150'863'872);
  CHECK(use.activations == memory_of(model, {}).activations);
}

TEST_CASE("peak activations are those live at the fullest operator, with its workspace") {
  const OpGraph graph = graph_of(load_model("llama-2-7b"), {.seq = 512});
  // At the activation: the residual stream, gate and up, and their product.
  CHECK(memory_use(graph, nullptr).activations.value == 2 * 512 * (4096 + 3 * 11008));
  const Workspace scores = [](const Operator& op) { return Bytes{op.name == "attention" ? 1e9 : 0}; };
  // At attention: the residual stream, Q, K and V, and the output.
  CHECK(memory_use(graph, scores).activations.value == 1e9 + 2 * 512 * 5 * 4096);
}

TEST_CASE("the largest batch and the longest context fit, and one more does not") {
  int evaluations = 0;
  const Workspace scores = [&](const Operator& op) {
    evaluations += op.name == "embed" ? 1 : 0;
    const auto* attention = op.name == "attention" ? &op.attributes.as<Attention>() : nullptr;
    if (attention == nullptr || attention->algorithm == AttentionAlgorithm::flash) return Bytes{};
    const Sequences& batch = attention->sequences.front();
    return Bytes{product(2, batch.count, attention->heads, batch.q_len, batch.kv_len)};
  };
  for (const auto* name : {"llama-2-7b", "gemma-2-9b", "deepseek-v2-lite"}) {
    for (const Step& step :
         {Step{.batch = 4, .context = 100}, Step{.phase = Phase::decode, .batch = 9000},
          Step{.phase = Phase::generate}, Step{.attention = AttentionAlgorithm::standard}}) {
      const Model model = load_model(name);
      evaluations = 0;
      const Room found = capacity(model, step, kCard, scores);
      const int graphs_each = step.phase == Phase::generate ? 2 : 1;  // the prefill and the last step
      CHECK(evaluations <= graphs_each * (step.attention == AttentionAlgorithm::flash ? 12 : 30));
      for (const Count more : {0, 1}) {
        Step wider = step;
        wider.batch = found.max_batch + more;
        Step longer = step;
        longer.seq = found.max_context + more - step.context - (step.phase == Phase::generate ? 127 : 0);
        CHECK(capacity(model, wider, kCard, scores).fits == (more == 0));
        CHECK(capacity(model, longer, kCard, scores).fits == (more == 0));
      }
    }
  }
}

TEST_CASE("the edges of capacity") {
  const Room too_big = capacity(load_model("llama-3.1-70b"), {.phase = Phase::decode, .seq = 4096});
  CHECK_FALSE(too_big.fits);
  CHECK(too_big.max_batch == 0);
  CHECK(too_big.max_context == 0);
  CHECK(capacity(load_model("mistral-7b"), {.phase = Phase::decode}).max_context == kMaxLength);
  const Model model = load_model("llama-2-7b");
  CHECK(capacity(model, {.layer = true}).use.weights.value ==
        2 * (4 * 4096 * 4096 + 3 * 4096 * 11008 + 2 * 4096));
  CHECK(capacity(model, {.requests = {{1, 1, 2048}, {1, 1, 2048}}}).max_batch ==
        capacity(model, {.phase = Phase::decode, .seq = 2048}).max_batch / 2 * 2);
}

TEST_CASE("formats default to the checkpoint's, then the device's") {
  CHECK(formats(precision_on("h100", "llama-2-7b")) == "bf16 x bf16, kv bf16, attention bf16");
  CHECK(formats(precision_on("t4", "llama-2-7b")) == "fp16 x fp16, kv fp16, attention fp16");
  CHECK(formats(precision_on("h100", "deepseek-v3")) == "fp8 x fp8_block, kv bf16, attention bf16");
  CHECK(formats(precision_on("h100", "deepseek-v3", {.weight_dtype = DType::bf16})) ==
        "bf16 x bf16, kv bf16, attention bf16");
  CHECK(formats(precision_on("h100", "gpt2", {.dtype = DType::fp32})) ==
        "fp32 x fp32, kv fp32, attention fp32");
  CHECK(formats(precision_on("h100", "gpt2", {.kv_dtype = DType::fp8})) ==
        "bf16 x bf16, kv fp8, attention bf16");
  CHECK(formats(precision_on("b200", "gpt2", {.dtype = DType::nvfp4, .kv_dtype = DType::fp8})) ==
        "nvfp4 x nvfp4, kv fp8, attention fp8");
  CHECK(formats(precision_on("a100", "gpt2", {.dtype = DType::int8, .kv_dtype = DType::fp8})) ==
        "int8 x int8, kv fp8, attention bf16");
}

TEST_CASE("weights that a device cannot multiply are unpacked, and it says so") {
  const Precision ampere = precision_on("a100", "deepseek-v3");
  CHECK(formats(ampere) == "bf16 x fp8_block, kv bf16, attention bf16");
  CHECK_THAT(ampere.notes.at(0), Says("no fp8 arithmetic") && Says("unpacked to bf16"));
  CHECK_THAT(precision_on("h100", "gpt-oss-20b").notes.at(0), Says("mxfp4 weights are unpacked"));
  CHECK(precision_on("h100", "deepseek-v3").notes.empty());
}

TEST_CASE("senseless formats are refused") {
  CHECK_THROWS_WITH(precision_on("a100", "gpt2", {.dtype = DType::fp8}), Says("has no fp8 arithmetic"));
  CHECK_THROWS_WITH(precision_on("h100", "gpt2", {.kv_dtype = DType::fp64}), Says("kv_dtype: "));
  CHECK_THROWS_WITH(check_formats(DType::int4, DType::int4), Says("which is a weight_dtype"));
  CHECK_THROWS_WITH(check_formats(DType::fp8, DType::bf16), Says("fp8 activations by bf16 weights"));
  CHECK_THROWS_AS(check_formats(DType::int8, DType::fp8), InputError);
  CHECK_NOTHROW(check_formats(DType::fp8, DType::int4));
}
