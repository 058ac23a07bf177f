// From the command line and a shapes file to planned jobs.
#include "catch.hpp"
#include "host/errors.hpp"
#include "host/options.hpp"
#include "host/plan.hpp"
#include "host/suites.hpp"
#include "operators/rotation.hpp"

using namespace tilesim::probe;

namespace {

std::string complaint(const std::string& text) {
  return message_of<BadInput>([&] { check_shapes(parse_csv(text, "s.csv")); });
}

Job planned(const std::string& row, const Device& device = imaginary_device(),
            const Overrides& overrides = {}) {
  return plan_jobs(table_of({row}), device, overrides).front();
}

Options parsed(std::vector<std::string> words) {
  words.insert(words.begin(), "tilesim-probe");
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  return parse_options(static_cast<int>(words.size()), argv.data());
}

std::string mapping_of(const std::string& row) {
  const Job job = planned("stack=probe " + row);
  std::string text = job.skip;
  for (const char* column : {"tile_m", "tile_n", "tile_k", "stages", "split"})
    text += cell(job.cells, column) + "/";
  return text;
}

}  // namespace

TEST_CASE("plain CSV is read as spreadsheets and data frames write it") {
  for (const char* text : {"op,m,n\ngemm,1,2\n", "op,m,n\r\ngemm,1,2",
                           "\"op\",m,n,\n\n,,,\n\"gemm\",\"1\",2,\n\n", ",op,m,n,k\n0,gemm,1,2\n"}) {
    INFO(text);
    const Table table = parse_csv(text, "s.csv");
    REQUIRE(table.rows.size() == 1);
    CHECK(table.rows[0].cells == Cells{{"op", "gemm"}, {"m", "1"}, {"n", "2"}});
  }
}

TEST_CASE("any other dialect is refused, and sent to tilesim") {
  for (const char* header : {"", "op;m", "op\tm", "My shapes\nop,m", "op,Batch", "op,kv heads", "op, batch",
                             "\xEF\xBB\xBFm,op", "\xFF\xFEo"}) {
    INFO(header);
    CHECK(complaint(header) == Mentions{"tilesim measure --shapes"});
  }
}

TEST_CASE("awkward cells survive writing and reading") {
  const std::string awkward = "\"a \"\"b\", c\nd\"";
  const Table table = parse_csv("op,label\n" + csv_line({"#1", awkward}) + "next\n", "s.csv");
  CHECK(table.rows.at(0).cells == Cells{{"op", "#1"}, {"label", awkward}});
  CHECK(table.rows.at(1).line == 4);
}

TEST_CASE("a malformed file is refused with its line and cause") {
  const std::string header = "op,m,n,k\n";
  CHECK(complaint(header) == Mentions{"no rows"});
  CHECK(complaint("op,m,m\n") == Mentions{"s.csv:1: two columns are `m`"});
  CHECK(complaint(header + "gemm,1,4,096,8\n") == Mentions{"s.csv:2: more cells"});
  CHECK(complaint(header + "gemm,\"1,2,3\n") == Mentions{"s.csv:2: a quote"});
  CHECK(complaint(header + "\ngemm,1,2,\n") == Mentions{"s.csv:3: gemm needs `k`"});
  CHECK(complaint(header + "gem,1,2,3\n") == Mentions{"`op` is gem; expected one of gemm"});
  for (const char* number : {"0", "-1", "1.5", "1.000", "1e3", "4k", "99999999999999999999"}) {
    CHECK(complaint(header + "gemm,1,2," + number) == Mentions{std::string("`k` is ") + number});
  }
  CHECK(complaint("op,bytes,cache\nread,16,hot\n") == Mentions{"`cache` is hot"});
  CHECK(complaint("op,q_len,kv_len,heads,kv_heads,head_dim\nattention,1,1,6,4,64\n") == Mentions{"multiple"});
  CHECK(complaint("op,q_len,kv_len,heads,head_dim\nattention,2,1,4,64\n") == Mentions{"at least `q_len`"});
  CHECK(complaint(header + "GEMM,1.0,2,3\nmoe\n") == "nothing was thrown");
}

TEST_CASE("the stack column picks the implementation, and the row says which") {
  const auto stack = [](const std::string& row, const Device& device = imaginary_device()) {
    const Job job = planned(row, device);
    return job.skip.empty() ? job.cells.at("stack") : job.skip;
  };
  const std::string attention = "op=attention q_len=8 kv_len=8 heads=1 head_dim=64";
  CHECK(stack("op=gemm m=1 n=1 k=1") == "cuda-libraries");
  CHECK(stack("op=gemm m=1 n=1 k=1 stack=sglang") == "cuda-libraries");
  CHECK(stack("op=gemm m=1 n=1 k=1 stack=probe") == "probe");
  CHECK(stack("op=rmsnorm rows=1 cols=1 stack=sglang") == "probe");
  CHECK(stack("op=rmsnorm rows=1 cols=1 stack=cuda-libraries") == Mentions{"no library"});
  CHECK(stack(attention) == "cuda-libraries");
  CHECK(stack(attention + " attention=standard") == "probe");
  CHECK(other_stacks(table_of({"stack=Probe", "stack=prob", "op=add"})) == std::set<std::string>{"prob"});
  Device bare = imaginary_device();
  bare.cudnn_version = 0;
  bare.has_nccl = false;
  CHECK(stack(attention, bare) == "probe");
  CHECK(stack(attention + " stack=cuda-libraries", bare) == Mentions{"without cuDNN"});
  CHECK(stack("op=all_reduce devices=2 bytes=8", bare) == Mentions{"without NCCL"});
}

TEST_CASE("the faulty releases of cuDNN are not timed") {
  const std::string attention = "op=attention q_len=8 kv_len=8 heads=1 head_dim=64";
  Device device = imaginary_device();
  for (const int version : {90900, 91000, 91001, 91002}) {
    device.cudnn_version = version;
    const bool faulty = version == 91000 || version == 91001;
    CHECK(planned(attention, device).libraries == !faulty);
    CHECK(planned(attention + " stack=cuda-libraries", device).skip.empty() == !faulty);
  }
}

TEST_CASE("a collective's row names the stack that ran it") {
  Device pair = imaginary_device();
  pair.devices_visible = 2;
  for (const char* stack : {"", "stack=nccl", "stack=cuda-libraries", "stack=vllm"})
    CHECK(planned(std::string("op=all_reduce devices=2 bytes=8 ") + stack, pair).cells.at("stack") == "nccl");
}

TEST_CASE("a clock that stays under its peak on light work is locked") {
  Device device = imaginary_device();
  device.clock_mhz = 1980;
  CHECK(locked_clock_mhz(device, 1200) == 1200);
  for (const double free : {1965.0, 1980.0, 2100.0, 0.0}) CHECK_FALSE(locked_clock_mhz(device, free));
}

TEST_CASE("a sound row that cannot run has its reason") {
  Device turing = imaginary_device();
  turing.capability = 75;
  CHECK(planned("op=moe").skip == Mentions{"no kernel for moe"});
  CHECK(planned("op=gemm m=1 n=1 k=1 weight_dtype=int4").skip == Mentions{"int4 weights"});
  CHECK(planned("op=gemm m=1 n=1 k=1 dtype=fp8", turing).skip == Mentions{"sm_89"});
  CHECK(planned("op=gemm m=1 n=1 k=1 stack=probe", turing).skip == Mentions{"sm_80"});
  CHECK(planned("op=gemm m=1 n=1 k=1", turing).cells.at("dtype") == "fp16");
  CHECK(planned("op=gemm m=5000000000 n=1 k=1").skip == Mentions{"above 2^30"});
  CHECK(planned("op=attention q_len=1 kv_len=1 heads=1 head_dim=64 kv_dtype=fp8").skip == Mentions{"fp8 KV"});
  CHECK(planned("op=layer model=gpt2").skip == Mentions{"give hidden"});
  CHECK(planned("op=all_reduce devices=8 bytes=64").skip == Mentions{"needs 8 GPUs"});
  CHECK(planned("op=copy bytes=48").skip == Mentions{"multiple of 32"});
}

TEST_CASE("our kernels' rows record their mapping") {
  CHECK(mapping_of("op=gemm m=4096 n=4096 k=64") == "128/256/32/3/1/");
  CHECK(mapping_of("op=gemm m=512 n=4096 k=64") == "128/128/32/4/1/");
  CHECK(mapping_of("op=gemm m=64 n=65536 k=64") == "64/64/64/4/1/");
  CHECK(mapping_of("op=gemm m=1 n=4096 k=64") == "16/64/64/4/1/");
  CHECK(mapping_of("op=gemm m=1 n=4096 k=64 stages=2") == "128/128/32/2/1/");
  CHECK(mapping_of("op=gemm m=1 n=1 k=1 split=2") == Mentions{"no compiled kernel"});
  const std::string attention = "op=attention heads=32 kv_heads=8 head_dim=128 ";
  CHECK(mapping_of(attention + "q_len=2048 kv_len=2048") == "128/64//2/1/");
  CHECK(mapping_of(attention + "q_len=128 kv_len=128") == "64/64//2/1/");
  CHECK(mapping_of(attention + "q_len=1 kv_len=32768") == "16/64//2/25/");
  CHECK(mapping_of(attention + "q_len=1 kv_len=32768 window=1024") == "16/64//2/4/");
  CHECK(mapping_of(attention + "q_len=1 kv_len=32768 batch=64") == "16/64//2/1/");
  CHECK(mapping_of(attention + "q_len=1 kv_len=64 split=7") == "16/64//2/7/");
}

TEST_CASE("nothing about another run of a shape reaches the output") {
  const Job job = planned(
      "op=gemm m=1 n=2 k=3 hardware=t4 stack=vllm launch=eager cache=cold clock_mhz=1 latency_us=1 tile_m=64 "
      "energy_j=1 sustained_s=1 mean_clock_mhz=1 hbm_bytes=1 predicted_energy_j=1 stack_version=1 label=x",
      imaginary_device(), {"mine.toml", true});
  CHECK(job.cells == Cells{{"op", "gemm"},
                           {"m", "1"},
                           {"n", "2"},
                           {"k", "3"},
                           {"hardware", "mine.toml"},
                           {"stack", "cuda-libraries"},
                           {"launch", "graph"},
                           {"cache", "warm"},
                           {"dtype", "bf16"},
                           {"label", "x"}});
  CHECK(planned("op=read bytes=16 cache=warm").cells.at("launch") == "kernel");
  CHECK(planned("op=read bytes=16 cache=cold").cells.at("cache") == "warm");
  CHECK(planned("op=copy bytes=32").cells.at("cache") == "cold");
}

TEST_CASE("a layer's phase gives its attention") {
  const std::string layer = "op=layer hidden=64 intermediate=64 heads=2 head_dim=64 batch=3 seq=10 ";
  const AttentionShape decode = planned(layer + "phase=decode").shape.attention;
  const AttentionShape prefill = planned(layer + "context=5").shape.attention;
  CHECK(std::vector{decode.batch, decode.q_len, decode.kv_len} == std::vector{3, 1, 10});
  CHECK(std::vector{prefill.batch, prefill.q_len, prefill.kv_len} == std::vector{3, 10, 15});
}

TEST_CASE("the built-in suites run whole on a recent pair of GPUs, and the quick one is short") {
  Device pair = imaginary_device();
  pair.devices_visible = 2;
  for (const Table& suite : {quick_suite(2), correctness_suite()}) {
    CHECK(plan_runnable_jobs(suite, pair, {}).size() == suite.rows.size());
  }
  CHECK(quick_suite(2).rows.size() <= 130);
  const std::vector<Job> alone = plan_runnable_jobs(quick_suite(1), imaginary_device(), {});
  CHECK(alone.back().shape.op == Op::kLayer);
  CHECK(alone.back().number == std::ssize(alone));
}

TEST_CASE("the traffic suite runs whole, and spans every L2") {
  const Table suite = parse_csv(read_file(PROBE_SOURCES "/traffic.csv"), "traffic.csv");
  const std::vector<Job> jobs = plan_runnable_jobs(suite, imaginary_device(), {});
  CHECK(jobs.size() == suite.rows.size());
  for (const Op op : {Op::kGemm, Op::kAttention}) {
    std::set<double> sizes;
    for (const Job& job : jobs) {
      if (job.shape.op == op) sizes.insert(rotating_bytes(job.shape));
    }
    CHECK(*sizes.begin() < 5e6);
    CHECK(*sizes.rbegin() > 1e9);
  }
}

TEST_CASE("only the very product gets a preset's name") {
  const auto preset = [](const std::string& name, int cores) {
    Device device;
    device.name = name;
    device.cores = cores;
    return matching_preset(device).value_or("none");
  };
  CHECK(preset("NVIDIA H100 80GB HBM3", 132) == "h100-sxm");
  CHECK(preset("Tesla T4", 40) == "t4");
  CHECK(preset("NVIDIA H100 80GB HBM3", 66) == "none");
  CHECK(preset("NVIDIA H100 NVL", 132) == "none");
  CHECK(preset("NVIDIA H200 NVL", 132) == "none");
  CHECK(preset("NVIDIA A100 80GB PCIe", 108) == "none");
  CHECK(preset("NVIDIA A100-SXM4-40GB MIG 7g.40gb", 98) == "none");
  CHECK(preset("NVIDIA L40", 142) == "none");
  CHECK(hardware_label(imaginary_device(), "h100") == "h100");
  CHECK(message_of<BadInput>([] { hardware_label(imaginary_device(), ""); }) == Mentions{"--describe"});
}

TEST_CASE("flags") {
  const Options options = parsed({"--out=a.csv", "--device", "3", "--cache", "warm", "--resume"});
  CHECK(options.out == "a.csv");
  CHECK(options.device == 3);
  CHECK(options.warm == true);
  CHECK(options.resume);
  CHECK(parsed({"--once"}).mode == Mode::kOnce);
  const auto refusal = [](const std::vector<std::string>& arguments) {
    return message_of<BadInput>([&] { parsed(arguments); });
  };
  CHECK(refusal({}) == Mentions{"--out is required"});
  CHECK(refusal({"--out", "--resume"}) == Mentions{"needs a value"});
  CHECK(refusal({"--out=a", "--out=b"}) == Mentions{"twice"});
  CHECK(refusal({"--out=a", "--device=1x"}) == Mentions{"--device is 1x"});
  CHECK(refusal({"--out=a", "--cache=hot"}) == Mentions{"cold or warm"});
  CHECK(refusal({"--out=a", "--resume", "--overwrite"}) == Mentions{"does not go with"});
  CHECK(refusal({"--once", "--out=a"}) == Mentions{"--out does not go with --once"});
  CHECK(refusal({"--resume=no"}) == Mentions{"unknown argument --resume=no"});
  CHECK(refusal({"-xy"}) == Mentions{"unknown argument -x"});
  CHECK(refusal({"--out=a", "b.csv"}) == Mentions{"unknown argument b.csv"});
  CHECK(refusal({"--out"}) == "--out needs a value");
  CHECK(refusal({"--out=a", "--steady"}) == Mentions{"needs --once"});
  CHECK(parsed({"--out=--odd"}).out == "--odd");
  CHECK(parsed({"-h"}).mode == Mode::kHelp);
}
