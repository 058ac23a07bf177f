// Runs the self-test's own rows through the kernels' own source, and compares every element.
#include <cmath>
#include <set>

#include "catch.hpp"
#include "emulator.hpp"
#include "host/errors.hpp"
#include "host/mapping.hpp"
#include "host/plan.hpp"
#include "host/suites.hpp"
#include "kernels/footprints.hpp"
#include "operators/collective.hpp"
#include "operators/memory.hpp"
#include "operators/microbenchmarks.hpp"
#include "operators/operators.hpp"

using namespace tilesim::probe;

namespace {

constexpr int kCores = 2;

std::vector<Job> own_jobs(const Table& table, const std::set<Op>& ops) {
  Device device = imaginary_device();
  device.cores = kCores;
  std::vector<Job> jobs = plan_jobs(table, device, {});
  std::erase_if(jobs, [&](const Job& job) { return job.libraries || !ops.contains(job.shape.op); });
  REQUIRE_FALSE(jobs.empty());
  return jobs;
}

std::vector<Step> steps_of(const Job& job) {
  REQUIRE(job.skip.empty());
  return make_steps(job.shape, own_backend(job.shape, kCores), kCores, 3);
}

std::vector<Step> steps_of(const std::string& row, Op op) {
  return steps_of(own_jobs(table_of({row}), {op})[0]);
}

void check(const std::vector<Step>& steps) {
  launch_log().clear();
  CHECK_NOTHROW(verify(steps, Coverage::kEverything, nullptr));
  for (const LaunchRecord& launch : launch_log()) CHECK(launch.bank_conflicts == 0);
}

void check_all(
    const std::set<Op>& ops, const std::function<void(const Job&)>& inspect = [](const Job&) {}) {
  for (const Job& job : own_jobs(correctness_suite(), ops)) {
    INFO(describe_row(job.cells));
    check(steps_of(job));
    inspect(job);
  }
}

std::string wrong_result(const Step& step, Coverage coverage) {
  return message_of<WrongResult>([&] { verify({step}, coverage, nullptr); });
}

}  // namespace

TEST_CASE("every GEMM is right, and launches as its row and footprint say", "[gemm]") {
  std::set<std::pair<int, Dtype>> reached;
  check_all({Op::kGemm}, [&](const Job& job) {
    const Shape& shape = job.shape;
    const Mapping& tile = shape.mapping;
    const int footprint = choose_gemm(shape.batch, shape.m, shape.n, tile, kCores).footprint;
    REQUIRE(launch_log().size() == 1);
    CHECK(launch_log()[0].smem_bytes == tile.stages * (tile.tile_m + tile.tile_n) * tile.tile_k * 2);
    CHECK(launch_log()[0].threads == kGemmFootprints[footprint].threads);
    CHECK(launch_log()[0].blocks ==
          shape.batch * ceil_div(shape.m, tile.tile_m) * ceil_div(shape.n, tile.tile_n));
    reached.emplace(footprint, shape.dtype);
  });
  CHECK(reached.size() == 2 * kGemmFootprints.size());
}

TEST_CASE("every attention kernel is right, and launches as its row and footprint say", "[attention]") {
  std::set<std::pair<int, Dtype>> reached;
  check_all({Op::kAttention}, [&](const Job& job) {
    const Shape& shape = job.shape;
    const Mapping& tile = shape.mapping;
    REQUIRE(launch_log().size() == (shape.standard_attention ? 3U : tile.split > 1 ? 2U : 1U));
    if (shape.standard_attention) return;
    const int footprint = choose_attention(shape.attention, tile, kCores).footprint;
    CHECK(launch_log()[0].smem_bytes ==
          (tile.tile_m + tile.stages * 2 * tile.tile_n) * shape.attention.head_dim * 2);
    CHECK(launch_log()[0].threads == kAttentionFootprints[footprint].threads);
    reached.emplace(footprint, shape.dtype);
  });
  CHECK(reached.size() == 2 * kAttentionFootprints.size());
}

TEST_CASE("the row kernels are right", "[rows]") {
  for (const Op op :
       {Op::kRmsnorm, Op::kLayernorm, Op::kSoftmax, Op::kGelu, Op::kSiluMul, Op::kAdd, Op::kRope}) {
    check_all({op});
  }
}

TEST_CASE("softmax survives scores that would overflow exp", "[rows]") {
  const Tensor x(Dtype::kFp16, 1, 3), out(Dtype::kFp16, 1, 3);
  x.write({1000, -1000, 1000});
  launch_softmax({Dtype::kFp16, 1, 3, x.matrix(), {}, out.matrix()}, {}, nullptr);
  CHECK(out.read_row(0) == Numbers{0.5, 0, 0.5});
}

TEST_CASE("each operator of a layer is right", "[layer]") { check_all({Op::kLayer}); }

TEST_CASE("a layer's steps have the simulator's names, in order", "[layer]") {
  std::string names;
  for (const Step& step :
       steps_of("op=layer stack=probe seq=2 hidden=8 intermediate=8 heads=1 head_dim=64", Op::kLayer)) {
    names += step.name + " ";
  }
  CHECK(names ==
        "attn_norm qkv_proj rope kv_write attention o_proj attn_residual ffn_norm gate_up_proj activation "
        "down_proj ffn_residual ");
}

TEST_CASE("the microbenchmarks do all the work that they are credited with", "[microbenchmarks]") {
  check_all({Op::kRead, Op::kCopy});
  check({read_step(4 * (Tensor::kRandomPeriod + 5), 2, 1), smem_read_step(19, 1), mma_step(3, 1),
         chase_step({64, 128, 100, false}), chase_step({1024, 4, 1500, true})});
}

TEST_CASE("a kernel that writes nothing, or one wrong element, is caught", "[checking]") {
  Step step = steps_of("op=gemm stack=probe m=40 n=40 k=16", Op::kGemm)[0];
  const Launch honest = step.launch;
  step.launch = [](Stream) {};
  CHECK(wrong_result(step, Coverage::kSample) == Mentions{"nan at [0, 0]"});

  const Expected last = step.expect(Coverage::kEverything).back();
  step.launch = [&](Stream stream) {
    honest(stream);
    const uint32_t code = encode(Dtype::kBf16, last.values.back() + 0.2);
    copy_bytes(last.tensor.data<uint16_t>() + 40 * 40 - 1, &code, 2);
  };
  CHECK(wrong_result(step, Coverage::kSample) == Mentions{"at [39, 39]"});
  step.launch = honest;
  CHECK(wrong_result(step, Coverage::kSample) == "nothing was thrown");
}

TEST_CASE("a window that is one key too wide is caught", "[checking]") {
  const Shape shape = parse_shape(
      table_of({"op=attention heads=1 head_dim=64 q_len=1 kv_len=50 window=9"}).rows[0].cells, Dtype::kBf16);
  Backend faulty;
  faulty.attention = [&](AttentionArgs args) {
    ++args.window;
    return flash_attention(args, {}, kCores, *faulty.scratch);
  };
  const Step step = make_steps(shape, faulty, kCores)[0];
  CHECK(wrong_result(step, Coverage::kSample) == Mentions{"attention gave"});
}

TEST_CASE("sets of operands share only their intermediate results, and each is right", "[layer]") {
  const Shape shape =
      parse_shape(table_of({"op=layer seq=3 hidden=8 intermediate=8 heads=1 head_dim=64 attention=standard"})
                      .rows[0]
                      .cells,
                  Dtype::kBf16);
  const Backend backend = own_backend(shape, kCores);
  const std::vector<Step> first = make_steps(shape, backend, kCores),
                          second = make_steps(shape, backend, kCores);
  check(first);
  check(second);
  for (size_t i = 0; i < first.size(); ++i) {
    const auto written = [](const Step& step) {
      return step.expect(Coverage::kSample).front().tensor.data();
    };
    INFO(first[i].name);
    CHECK((written(first[i]) == written(second[i])) == (first[i].name != "kv_write"));
  }
}

TEST_CASE("a shape that does not fit is skipped", "[checking]") {
  for (const char* row : {"op=gemm stack=probe m=1 n=1000000 k=1000000",
                          "op=gemm stack=probe batch=1000000000 m=1000000000 n=1000000000 k=1000000000"}) {
    CHECK(message_of<Skip>([&] { steps_of(row, Op::kGemm); }) == Mentions{"does not fit"});
  }
}

TEST_CASE("the references of the collectives", "[checking]") {
  struct Case {
    Op op;
    Numbers sent[2], received[2];
  };
  for (const Case& example : {Case{Op::kAllReduce, {{1, 2}, {10, 20}}, {{11, 22}, {11, 22}}},
                              Case{Op::kAllGather, {{1}, {10}}, {{1, 10}, {1, 10}}},
                              Case{Op::kReduceScatter, {{1, 2}, {10, 20}}, {{11}, {22}}},
                              Case{Op::kAllToAll, {{1, 2}, {10, 20}}, {{1, 10}, {2, 20}}}}) {
    Shape shape;
    shape.op = example.op;
    shape.devices = 2;
    shape.bytes = 4;
    std::vector<RankBuffers> ranks;
    for (int rank = 0; rank < 2; ++rank) {
      const RankBuffers& buffers = ranks.emplace_back(make_rank_buffers(shape));
      CHECK(buffers.send.rows() * buffers.send.cols() == std::ssize(example.sent[rank]));
      buffers.send.write(example.sent[rank]);
      buffers.receive.write(example.received[rank]);
    }
    CHECK_NOTHROW(compare("collective", expect_collective(example.op, ranks)));
    ranks[1].receive.write({7});
    CHECK_THROWS_AS(compare("collective", expect_collective(example.op, ranks)), WrongResult);
  }
}

TEST_CASE("number formats", "[checking]") {
  CHECK(encode(Dtype::kFp16, 1) == 0x3c00);
  CHECK(encode(Dtype::kFp16, -65504) == 0xfbff);
  CHECK(encode(Dtype::kFp16, 65520) == 0x7c00);
  CHECK(encode(Dtype::kFp16, 0x1p-24) == 1);
  CHECK(encode(Dtype::kBf16, 1 + 0x1p-8) == 0x3f80);
  CHECK(encode(Dtype::kBf16, 1 + 0x3p-8) == 0x3f82);
  CHECK(encode(Dtype::kFp8, 448) == 0x7e);
  CHECK(encode(Dtype::kFp32, 0.1) == 0x3dcccccd);
  for (const Dtype dtype : {Dtype::kFp16, Dtype::kBf16, Dtype::kFp8}) {
    const uint32_t codes = dtype == Dtype::kFp8 ? 0x100 : 0x10000;
    int changed = 0;
    for (uint32_t code = 0; code < codes; ++code) {
      if (!std::isnan(decode(dtype, code)) && encode(dtype, decode(dtype, code)) != code) ++changed;
    }
    CHECK(changed == 0);
    CHECK(std::isnan(decode(dtype, codes - 1)));
  }
}
