// Reading measurement files, predicting their rows and scoring them. No time in here was measured.
#include "running.hpp"
#include "scratch.hpp"
#include "validate/layer_shapes.hpp"
#include "validate/score.hpp"
#include "validate/suite.hpp"

namespace tilesim {
namespace {

Suite suite_of(std::string_view text, const RunSpec& overrides = {}) {
  return read_suite(Scratch().write("rows.csv", text), overrides);
}

double predicted_us(const Prediction& prediction) {
  INFO(prediction.note);
  REQUIRE(prediction.result);
  return in_microseconds(prediction.result->total.time);
}

}  // namespace

TEST_CASE("a score is of the errors' sizes, but for its bias") {
  const Score found = score({-10, 1, 2, -3, 4, 5, 6, -7, 8, 9});
  CHECK(found.rows == 10);
  CHECK(found.mean == 5.5);
  CHECK(found.median == 5.5);
  CHECK(found.p90 == 10);
  CHECK(found.bias == 1.5);
  CHECK(score({-4}).median == 4);
  CHECK(score({}).rows == 0);
  CHECK(error_pct(110, 100) == Approx(10));
}

TEST_CASE("a row is predicted as the same run would be simulated") {
  Suite suite = suite_of(
      "hardware,stack,op,m,n,k,rows,cols,model,seq,cache,tile_m,latency_us\n"
      "a100,sglang,gemm,512,4096,4096,,,,,warm,64,not read\n"
      "H100,,RMSNorm,,,,512,4096,,,,,\n"
      "l40s,torch,layer,,,,,,gpt2,256,,,\n");
  const std::vector<Prediction> predictions = predict(suite);
  CHECK(predicted_us(predictions[0]) ==
        sim_of("gemm hw=a100 stack=sglang m=512 n=4096 k=4096 cache=warm tile_m=64").us());
  CHECK(predicted_us(predictions[1]) == sim_of("rmsnorm hw=h100 rows=512 cols=4096").us());
  CHECK(predicted_us(predictions[2]) == sim_of("layer hw=l40s stack=torch model=gpt2 seq=256").us());
}

TEST_CASE("flags override the rows' columns") {
  Suite suite = suite_of("hardware,stack,op,m,n,k\nnone,none,gemm,8,4096,4096\n",
                         {.hardware = "h100", .stack = "vllm", .set = {"hbm.bandwidth=x2"}});
  CHECK(predicted_us(predict(suite)[0]) ==
        sim_of("gemm hw=h100 stack=vllm hbm.bandwidth=x2 m=8 n=4096 k=4096").us());
}

TEST_CASE("a row that cannot be simulated has its reason, and spoils no other") {
  Suite suite = suite_of(
      "hardware,op,m,n,k,dtype,owner\n"
      "a100,gemm,8,8,,,me\na100,gem,8,8,8\na100,gemm,8,8,8,fp8\n,gemm,8,8,8\na100,gemm,x2,8,8\na100,layer\n"
      "a100,gemm,8,8,8\n");
  const std::vector<Prediction> predictions = predict(suite);
  std::size_t row = 0;
  for (const char* reason :
       {"needs 'k'", "did you mean 'gemm'", "fp8", "--hw", "not a number", "needs 'model'"}) {
    CHECK_FALSE(predictions[row].result);
    CHECK_THAT(predictions[row++].note, Says(reason));
  }
  CHECK(predictions.back().result);
  CHECK(suite.unknown_columns == std::vector<std::string>{"owner"});
}

TEST_CASE("a measured time is missing, or a number above zero") {
  const Suite suite = suite_of("op,latency_us\ngemm,12.5\ngemm,\ngemm,n/a\ngemm,0\ngemm,12 us\n");
  const auto time = [&](std::size_t row) { return suite.measured(row, Measured::latency_us); };
  CHECK(time(0) == 12.5);
  CHECK_FALSE(time(1));
  CHECK_FALSE(time(2));
  CHECK_THROWS_WITH(time(3), Says("rows.csv:5: latency_us") && Says("above 0"));
  CHECK_THROWS_WITH(time(4), Says("not a plain number"));
}

TEST_CASE("folders are searched for measurement files, in order") {
  const Scratch folder;
  for (const char* name : {"b/two.CSV", "a/one.csv", "targets.csv", "a/notes.md"}) folder.write(name, "op\n");
  CHECK(find_suites({folder.path()}) ==
        std::vector<std::filesystem::path>{folder.path("a/one.csv"), folder.path("b/two.CSV")});
  CHECK_THROWS_WITH(find_suites({Scratch().path()}), Says("holds no CSV file"));
}

TEST_CASE("the rows written for the probe are predicted as the model's own operators") {
  for (const Phase phase : {Phase::prefill, Phase::decode}) {
    const Run run{
        .op = "step", .step = {.phase = phase, .batch = 4, .seq = 700}, .model = load_model("llama-3-8b")};
    Suite suite = suite_of(layer_shapes(run, {}, ProbeStack::probe).csv, {"h100"});
    CHECK(suite.unknown_columns.empty());
    const std::vector<Prediction> predictions = predict(suite);
    const Simulated layer =
        sim_of("layer model=llama-3-8b hw=h100 stack=probe phase={} batch=4 seq=700", name_of(phase));
    CHECK(predicted_us(predictions.back()) == layer.us());
    Flops flops;
    for (const Prediction& row : std::span(predictions).first(predictions.size() - 1)) {
      REQUIRE(row.result);
      flops += row.result->total.flops;
    }
    CHECK(flops.value == layer.total().flops.value);
  }
}

}  // namespace tilesim
