// The public header, through the shared library.
#include <future>
#include <locale>
#include <nlohmann/json.hpp>
#include <tilesim/tilesim.hpp>

#include "catch.hpp"
#include "scratch.hpp"

namespace {

using tilesim::InputError;
using tilesim::Options;
using tilesim::Result;
using tilesim::Simulator;

Options layer(const Options& more = {}) {
  Options options{{"model", "llama-3.2-1b"}, {"hw", "h100"}, {"layer", true}, {"seq", 256}};
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

void check_figures(const tilesim::Figures& figures, const nlohmann::json& json) {
  CHECK(figures.time_us() == json["time_us"].get<double>());
  CHECK(figures.flops() == json["flops"].get<double>());
  CHECK(figures.bound() == json["bound"].get<std::string>());
  CHECK(figures.energy_j() == json["energy_j"].get<double>());
  CHECK(figures.number("read_bytes.l2") == json["read_bytes"]["l2"].get<double>());
  for (const char* level : {"registers", "smem", "l2", "hbm", "link"})
    CHECK(figures.traffic_bytes(level) == json["traffic_bytes"][level].get<double>());
}

}  // namespace

TEST_CASE("a kernel does the work of its closed form") {
  const Result result = Simulator().kernel("gemm", {{"m", 512}, {"n", 4096L}, {"k", 1024.0}, {"hw", "h100"}});
  CHECK(result.flops() == 2.0 * 512 * 4096 * 1024);
  CHECK(result.ops().at(0).kind() == "gemm");
  CHECK(result.fits());
}

TEST_CASE("every figure is the JSON's, and operators outlive their result") {
  const auto json = nlohmann::json::parse(Simulator().run(layer()).json());
  check_figures(Simulator().run(layer()), json);
  CHECK(json["inputs"]["tilesim_version"].get<std::string>() == tilesim::version());
  const std::vector<tilesim::Op> ops = Simulator().run(layer()).ops();
  REQUIRE(ops.size() == json["ops"].size());
  for (std::size_t index = 0; index < ops.size(); ++index) {
    const nlohmann::json& op = json["ops"][index];
    check_figures(ops[index], op);
    CHECK(ops[index].name() == op["name"].get<std::string>());
    CHECK(ops[index].kind() == op["kind"].get<std::string>());
    CHECK(ops[index].component() == op["component"].get<std::string>());
    CHECK(ops[index].count() == op["count"].get<double>());
  }
}

TEST_CASE("options take each form that the header shows") {
  const Simulator simulator;
  const auto json_of = [&](const Options& more) { return simulator.run(layer(more)).json(); };
  CHECK(json_of({{"cores", 66}}) == json_of({{"set", "cores=66"}}));
  CHECK(json_of({{"cores", 66}}) != json_of({}));
  CHECK(json_of({{"map.qkv_proj.tile_m", 64}}) == json_of({{"map", "qkv_proj.tile_m=64"}}));
  CHECK(json_of({{"seq", 64}, {"seq", 256}}) == json_of({}));
  const auto kv_bytes = [&](int layers) {
    return simulator.run(layer({{"layer", false}, {"model.layers", layers}})).number("memory_bytes.kv_cache");
  };
  CHECK(kv_bytes(6) == 3 * kv_bytes(2));
}

TEST_CASE("a run that does not fit is timed, and warns") {
  const Result result = Simulator().run({{"model", "llama-3.1-70b"}, {"hw", "h100"}, {"phase", "decode"}});
  CHECK_FALSE(result.fits());
  CHECK_THAT(result.warnings().at(0), Says("does not fit"));
}

TEST_CASE("bad input is an InputError that names the cause") {
  const Simulator simulator;
  const auto refused = [](const auto& action, const std::string& words) {
    CHECK_THROWS_AS(action(), InputError);
    CHECK_THROWS_WITH(action(), Says(words));
  };
  refused([&] { simulator.run({}); }, "hw");
  refused([&] { simulator.run({{"hw", "h100"}}); }, "model");
  refused([&] { simulator.run(layer({{"hw", "h10"}})); }, "h10");
  refused([&] { simulator.run(layer({{"bacth", 2}})); }, "bacth");
  refused([&] { simulator.run(layer({{"batch", 1.5}})); }, "batch");
  refused([&] { simulator.run(layer({{"batch", std::nan("")}})); }, "batch");
  refused([&] { simulator.run(layer({{"op", "gemm"}})); }, "kernel()");
  refused([&] { simulator.run(layer({{"stack", std::getenv("no such variable")}})); }, "null");
  refused([&] { simulator.kernel("gemm", layer()); }, "model");
  refused([&] { simulator.kernel("", {{"hw", "h100"}}); }, "op");
  const Result result = simulator.run(layer());
  refused([&] { result.traffic_bytes("l9"); }, "l9");
  refused([&] { result.number("memory_bytes.weigths"); }, "weights");
  refused([&] { result.number("time_us.more"); }, "time_us.more");
  refused([&] { result.number("bound"); }, "no number");
}

TEST_CASE("a simulator reads a file once, and a new one reads it again") {
  const tilesim::Scratch scratch;
  const auto write = [&](const std::string& cores) {
    return scratch.write("chip.toml", "format_version = 1\nbase = \"h100-sxm\"\ncores = " + cores + "\n");
  };
  const Options options = layer({{"hw", std::filesystem::path(write("132"))}});
  const Simulator simulator;
  const double before = simulator.run(options).time_us();
  write("16");
  CHECK(simulator.run(options).time_us() == before);
  CHECK(Simulator().run(options).time_us() > before);
}

TEST_CASE("threads that share a simulator and a result get what each would alone") {
  const Simulator shared;
  const Result common = Simulator().run(layer());
  const auto point = [](int index) {
    Options options = layer({{"cores", 100 + index / 2}});
#ifdef TILESIM_HAS_WORKER
    options.push_back({"tp", 1 + index % 2});
#endif
    return options;
  };
  std::vector<std::future<std::string>> texts(8);
  for (int index = 0; index < 8; ++index)
    texts[index] = std::async(std::launch::async,
                              [&, index] { return common.json() + shared.run(point(index)).json(); });
  for (int index = 0; index < 8; ++index)
    CHECK(texts[index].get() == common.json() + Simulator().run(point(index)).json());
}

#ifdef TILESIM_HAS_WORKER
TEST_CASE("the host's locale changes nothing") {
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  // A platform goes through the worker. Its answers are remembered, so each run has one of its own.
  const tilesim::Scratch folder;
  const auto time_on = [&](const std::string& name) {
    const std::string hosts = R"(prefix="gpu" suffix="" radical="0-3" speed="1f" bw="450GBps" lat="0.25us")";
    const std::string text =
        R"(<platform version="4.1"><cluster id=")" + name + "\" " + hosts + "/></platform>";
    return Simulator().run(layer({{"tp", 4}, {"system", folder.write(name + ".xml", text)}})).time_us();
  };
  const std::locale usual = std::locale::global(std::locale(std::locale::classic(), new Commas));
  const double with_commas = time_on("first");
  std::locale::global(usual);
  CHECK(with_commas == time_on("second"));
}
#endif
