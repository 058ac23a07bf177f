// The pass that shards a graph, against building the graph of a smaller model.
#include "workloads/passes/sharding.hpp"

#include "catch.hpp"
#include "models.hpp"

namespace tilesim {
namespace {

Model smaller(Model model, const Layout& layout) {
  for (Count* size : {&model.heads, &model.kv_heads, &model.intermediate, &model.experts.shared_intermediate,
                      &model.experts.intermediate, &model.vocab, &model.global.kv_heads,
                      &model.layer_embedding.vocab, &model.head_outputs})
    *size = ceil_div(*size, layout.tp);
  return model;
}

void check_same(const Operator& part, const Operator& expected) {
  CAPTURE(part.name);
  CHECK(part.name == expected.name);
  CHECK(part.type().keys_of(part) == expected.type().keys_of(expected));
  CHECK(useful_flops(part).value == Approx(useful_flops(expected).value));
  for (const auto uses : {&Operator::reads, &Operator::writes}) {
    for (std::size_t i = 0; i < (expected.*uses).size(); ++i) {
      CHECK((part.*uses).at(i).bytes.value == Approx((expected.*uses)[i].bytes.value));
      CHECK((part.*uses).at(i).offset.value == Approx((expected.*uses)[i].offset.value));
    }
  }
}

TEST_CASE("a shard of any model that attends is the graph of a model with fewer heads and columns") {
  const Layout layout{.tp = GENERATE(Count{2}, Count{4}, Count{16})};
  const bool merged = GENERATE(false, true);
  for (const std::string& name : model_catalog().names()) {
    const Model model = load_model(name);
    if (model.heads % layout.tp != 0 || !model.mixers.empty()) continue;
    CAPTURE(name, layout.tp, merged);
    Step step{.requests = {{2, 3000, 3000}}, .fusion = false};
    if (!model.encoder) step.requests.insert(step.requests.end(), {{3, 1, 500}, {1, 900, 1000}});
    OpGraph graph = graph_of(model, step, {.projections = merged});
    shard_graph(graph, layout, 1);
    const OpGraph expected = graph_of(smaller(model, layout), step, {.projections = merged});
    for (std::size_t segment = 0; segment < expected.segments.size(); ++segment) {
      std::vector<Operator>& ops = graph.segments[segment].ops;
      std::erase_if(ops, [](const Operator& op) { return op.type().communicates; });
      REQUIRE(ops.size() == expected.segments[segment].ops.size());
      for (std::size_t i = 0; i < ops.size(); ++i) check_same(ops[i], expected.segments[segment].ops[i]);
    }
    CHECK(memory_use(graph, nullptr).weights.value == Approx(memory_use(expected, nullptr).weights.value));
  }
}

}  // namespace
}  // namespace tilesim
