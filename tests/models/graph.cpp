// The operators of a step, their work and their traffic.
#include "models.hpp"

using namespace tilesim;

namespace {

std::string layer_of(const Model& model, Step step = {}, const Fusion& fusion = {}) {
  step.layer = true;
  return names_in(graph_of(model, step, fusion).segments.at(0));
}

double bytes_of(const OpGraph& graph, std::string_view name) {
  return compulsory_bytes(op_named(graph, name)).value;
}

double intensity(const Operator& op) { return useful_flops(op).value / compulsory_bytes(op).value; }

}  // namespace

TEST_CASE("a Llama-2-7B layer at 512 tokens has the textbook's work and traffic") {
  const OpGraph graph = graph_of(load_model("llama-2-7b"), {.seq = 512, .fusion = false, .layer = true});
  CHECK(names_in(graph.segments.at(0)) ==
        "attn_norm qkv_proj rope kv_write attention o_proj attn_residual ffn_norm gate_up_proj activation "
        "down_proj ffn_residual");
  const auto gigaflops = [&](std::string_view name) {
    return useful_flops(op_named(graph, name)).value / 1e9;
  };
  CHECK(gigaflops("qkv_proj") == Approx(51.54).margin(0.005));
  CHECK(gigaflops("attention") == Approx(4.295 * 513 / 1024).margin(0.005));
  CHECK(gigaflops("o_proj") == Approx(17.18).margin(0.005));
  CHECK(gigaflops("gate_up_proj") == Approx(92.34).margin(0.005));
  CHECK(gigaflops("down_proj") == Approx(46.17).margin(0.005));
  CHECK(bytes_of(graph, "activation") == Approx(33.8e6).margin(0.05e6));
  CHECK(2 * bytes_of(graph, "attn_norm") == Approx(16.8e6).margin(0.05e6));
  CHECK(2 * bytes_of(graph, "attn_residual") == Approx(25.2e6).margin(0.05e6));
  CHECK(bytes_of(graph, "rope") == Approx(16.8e6).margin(0.05e6));
}

TEST_CASE("a linear layer's intensity is about its batch only while that is small") {
  const Model model = changed("llama-2-7b", {{"intermediate", "16384"}});
  const auto at = [&](Count tokens) {
    return intensity(op_named(graph_of(model, {.seq = tokens}), "down_proj"));
  };
  CHECK(at(1) == Approx(1).epsilon(0.001));
  CHECK(at(64) == Approx(62.8).epsilon(0.001));
  CHECK(at(512) == Approx(442.8).epsilon(0.001));
  CHECK(at(4096) == Approx(1820).epsilon(0.001));
  CHECK(at(163) < 156);
  CHECK(at(164) > 156);
}

TEST_CASE("attention's intensity is half the length unmasked, and the group size in decode") {
  const auto at = [](const Model& model, const Step& step) {
    return intensity(op_named(graph_of(model, step), "attention"));
  };
  const Step decode{.phase = Phase::decode, .seq = 8192};
  CHECK(at(load_model("bert-base"), {.seq = 512}) == 256);
  CHECK(at(load_model("llama-2-7b"), {.seq = 4096}) == Approx(1024).epsilon(0.001));
  CHECK(at(load_model("llama-2-7b"), decode) == Approx(8192.0 / 8193));
  CHECK(at(load_model("llama-3-8b"), decode) == Approx(4).epsilon(0.002));
  CHECK(at(load_model("llama-3-70b"), decode) == Approx(8).epsilon(0.002));
  CHECK(bytes_of(graph_of(load_model("llama-2-7b"), {.seq = 4096}), "attention") / 32 == 4'194'304);
}

TEST_CASE("cached tokens count once, so chunks add up to one pass") {
  const Model model = load_model("llama-3.1-8b");
  const auto chunk = [&](Count tokens, Count context) {
    return graph_of(model, {.seq = tokens, .context = context, .logits = Logits::none});
  };
  CHECK(flops_in(chunk(2048, 6144), "gemm") == 28'587'302'322'176);
  CHECK(flops_in(chunk(2048, 6144), "attention") == 7'697'118'265'344);
  CHECK(flops_in(chunk(6144, 0)) + flops_in(chunk(2048, 6144)) == flops_in(chunk(8192, 0)));
}

TEST_CASE("a mixed batch does the work of its parts") {
  for (const auto* name : {"gemma-2-9b", "deepseek-v3"}) {
    const Model model = load_model(name);
    CHECK(flops_in(graph_of(model, {.requests = {{2, 300, 5300}, {7, 1, 6000}}})) ==
          flops_in(graph_of(model, {.batch = 2, .seq = 300, .context = 5000})) +
              flops_in(graph_of(model, {.phase = Phase::decode, .batch = 7, .seq = 6000})));
  }
}

TEST_CASE("fusion saves exactly the trips through memory between its parts") {
  const Model model = load_model("llama-3-8b");
  const OpGraph fused = graph_of(model, {.seq = 100}, {.gated_activation = true});
  REQUIRE(fused.segments.size() == 3);
  CHECK(names_in(fused.segments[1]) ==
        "attn_norm qkv_proj rope attention o_proj ffn_norm gate_up_proj down_proj");
  CHECK(names_in(fused.segments[2]) == "final_norm head");
  for (const auto* name : {"attn_norm", "ffn_norm", "final_norm"}) {
    CHECK(shape_of<RowOp>(fused, name).fused == std::vector{RowKind::add});
    CHECK(bytes_of(fused, name) == 2 * (4 * 100 * 4096 + 4096));
  }
  CHECK(bytes_of(fused, "rope") == 2 * 2 * 100 * (4096 + 2 * 1024));
  CHECK(bytes_of(fused, "gate_up_proj") == 2 * (100 * 4096 + 4096 * 2 * 14336 + 100 * 14336));
  CHECK(flops_in(fused) == flops_in(graph_of(model, {.seq = 100, .fusion = false})));
}

TEST_CASE("each kind of block has its own operators") {
  CHECK(layer_of(load_model("gpt2")) ==
        "attn_norm qkv_proj kv_write attention o_proj ffn_norm up_proj down_proj");
  CHECK(layer_of(load_model("bert-base")) ==
        "qkv_proj attention o_proj attn_norm up_proj down_proj ffn_norm");
  CHECK(layer_of(small_model("phi")) ==
        "attn_norm qkv_proj rope attention o_proj attn_residual up_proj down_proj");
  CHECK(layer_of(load_model("gemma-3-4b")) ==
        "attn_norm qkv_proj qk_norm rope window_attention o_proj attn_post_norm ffn_norm gate_up_proj "
        "activation "
        "down_proj ffn_post_norm");
  CHECK(
      layer_of(load_model("llama-2-7b"), {}, {.projections = false}) ==
      "attn_norm q_proj k_proj v_proj rope attention o_proj ffn_norm gate_proj up_proj activation down_proj");
  CHECK(shape_of<RowOp>(graph_of(load_model("gpt2"), {.fusion = false}), "activation").spelled_out);
  CHECK(shape_of<Attention>(graph_of(load_model("opt-1.3b"), {}), "attention").queries_scaled);
}

TEST_CASE("the last add survives where no norm follows the layers") {
  const OpGraph graph = graph_of(changed("gpt2", {{"final_norm", "false"}}), {});
  CHECK(names_in(graph.segments.back()) == "ffn_residual head");
}

TEST_CASE("latent attention is expanded in prefill and absorbed in decode") {
  const Model model = load_model("deepseek-v3");
  const Step decode{.phase = Phase::decode, .batch = 8, .seq = 4096};
  CHECK(layer_of(model, decode) ==
        "attn_norm qkv_proj q_norm q_up_proj kv_norm rope q_absorb attention v_absorb o_proj ffn_norm "
        "shared_gate_up_proj shared_activation shared_down_proj router experts shared_add");
  const OpGraph graph = graph_of(model, decode);
  const auto absorbed = shape_of<Attention>(graph, "attention");
  CHECK(std::tie(absorbed.kv_heads, absorbed.head_dim, absorbed.v_dim) == std::tuple(1, 576, 512));
  CHECK(61 * op_named(graph, "attention").reads[1].bytes.value == 2'302'672'896);
  CHECK(memory_of(model, decode).kv_cache.value == 2'302'672'896);
  CHECK(memory_of(model, decode).weights == memory_of(model, {}).weights);

  const OpGraph prefill = graph_of(model, {.seq = 400, .context = 600});
  const auto expanded = shape_of<Attention>(prefill, "attention");
  CHECK(std::tie(expanded.kv_heads, expanded.head_dim, expanded.v_dim) == std::tuple(128, 192, 128));
  CHECK(shape_of<Gemm>(prefill, "kv_up_proj").m == 1000);
  // Expanding a long cache for a few queries would be far more arithmetic than absorbing.
  for (const Count queries : {2, 5, 64})
    CHECK(shape_of<Attention>(graph_of(model, {.seq = queries, .context = 4096}), "attention").kv_heads == 1);
}

TEST_CASE("layers of one kind share a segment, and one can be picked") {
  const Model model = load_model("gemma-3-4b");
  const OpGraph graph = graph_of(model, {.phase = Phase::decode, .seq = 5000});
  REQUIRE(graph.segments.size() == 4);
  CHECK(graph.segments[1].repeats == 29);
  CHECK(graph.segments[2].repeats == 5);
  CHECK(op_named(graph, "window_attention").reads[1].bytes.value == 1024 * 4096);
  CHECK(op_named(graph, "attention").reads[1].bytes.value == 5000 * 4096);
  CHECK(graph_of(model, {.window = 0}).segments.at(1).repeats == 34);
  CHECK_THAT(layer_of(model, {.layer_index = 5}), !Says("window_attention"));
  CHECK_THAT(layer_of(load_model("deepseek-v3"), {.layer_index = 2}), !Says("experts"));
}

TEST_CASE("the head runs on the positions asked for") {
  const Model model = load_model("gpt2");
  CHECK(shape_of<Gemm>(graph_of(model, {.batch = 3, .seq = 10}), "head").m == 3);
  CHECK(shape_of<Gemm>(graph_of(model, {.batch = 3, .seq = 10, .logits = Logits::all}), "head").m == 30);
  CHECK(names_in(graph_of(model, {.logits = Logits::none}).segments.back()) == "final_norm");
}

TEST_CASE("a senseless step is refused, and a long one warns") {
  const Model model = load_model("llama-2-7b");
  CHECK_THROWS_WITH(graph_of(model, {.batch = 0}), Says("batch: must be at least 1"));
  CHECK_THROWS_WITH(graph_of(model, {.seq = -1}), Says("seq: must be at least 1"));
  CHECK_THROWS_WITH(graph_of(model, {.batch = 1 << 30, .seq = 1 << 30}), Says("tokens in all"));
  CHECK_THROWS_WITH(graph_of(model, {.phase = Phase::decode, .context = 5}), Says("context: "));
  CHECK_THROWS_WITH(graph_of(model, {.layer_index = 32}), Says("layer_index: must be at most 31"));
  CHECK_THROWS_WITH(graph_of(load_model("bert-base"), {.phase = Phase::decode}), Says("is an encoder"));
  CHECK_THROWS_WITH(graph_of(load_model("bert-base"), {.context = 5}), Says("no KV cache"));
  CHECK(step_warnings(model, {.seq = 4096}).empty());
  CHECK_THAT(step_warnings(model, {.phase = Phase::generate, .seq = 4096, .out_len = 2}).at(0),
             Says("4097 tokens is past the trained length"));
}
