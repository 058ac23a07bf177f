// From samples to files. Every time and rate here is a made-up round number, for arithmetic's sake.
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "catch.hpp"
#include "host/errors.hpp"
#include "host/hardware_file.hpp"
#include "host/progress.hpp"
#include "host/results.hpp"
#include "host/suites.hpp"

using namespace tilesim::probe;

namespace {

// Feeds the stopping rule from a script. Each sample takes `seconds_each` on a pretend clock.
struct Script {
  double seconds_each;
  std::function<Sample(int)> sample;
  int taken = 0;

  Measurement run() {
    return sample_until_stable([&] { return sample(taken++); }, {.max_seconds = 15},
                               [&] { return taken * seconds_each; });
  }
};

struct Output {
  std::string path =
      std::filesystem::temp_directory_path() / ("probe-test-" + std::to_string(getpid()) + ".csv");
  Table shapes =
      table_of({"op=gemm m=1 n=2 k=3", "op=moe", "op=gemm m=1 n=2 k=3", "op=gemm m=1 n=2 k=3 stack=probe"});
  Device device = imaginary_device();

  ~Output() { std::filesystem::remove(path); }

  // Pretends to measure at most `limit` rows, and returns their numbers.
  std::vector<int> run(bool resume, size_t limit) const {
    std::vector<Job> jobs = plan_jobs(shapes, device, {"imaginary"});
    ResultsFile file(path, output_columns(shapes), device, resume);
    file.drop_finished(jobs);
    std::vector<int> numbers;
    for (const Job& job : jobs) {
      if (!job.skip.empty() || numbers.size() == limit) continue;
      file.append(job, {1, 2, 3, 4, 5, 6, {7, 8}});
      numbers.push_back(job.number);
      CHECK(read_file(path).ends_with("\"none, at all\"\n"));
    }
    return numbers;
  }
};

}  // namespace

TEST_CASE("the summary ignores outliers in the time, but not in the spread") {
  std::vector<Sample> samples(9, {10, 1000});
  samples.push_back({110, 0});
  const Measurement result = summarise(samples);
  CHECK(result.latency_us == 10);
  CHECK(result.spread_pct == Approx(158.114));
  CHECK(result.clock_mhz == 1000);
}

TEST_CASE("sampling stops when quiet, when the noise has settled, or at the limit") {
  const auto steady = [](int) { return Sample{10, 1000}; };
  CHECK(Script{0x1p-10, steady}.run().samples == 512);
  CHECK(Script{1, steady}.run().samples == 10);
  CHECK(Script{100, steady}.run().samples == 3);
  const Measurement noisy = Script{0x1p-10, [](int i) { return Sample{10.0 + i % 2, 1000}; }}.run();
  CHECK(noisy.samples == 640);
  CHECK(noisy.latency_us == Approx(10.5));
  CHECK(Script{0.125, [](int i) { return Sample{1000.0 + 2 * i, 1000}; }}.run().samples == 120);
}

TEST_CASE("throttled samples count like any others") {
  const Measurement result = Script{
      0.25, [](int i) {
        return i % 2 == 0 ? Sample{20, 500} : Sample{10, 1000};
      }}.run();
  CHECK(result.latency_us == Approx(15));
  CHECK(result.clock_mhz == Approx(750));
}

TEST_CASE("the output is in the measurement format, and is a shapes file for the same jobs") {
  const Output output;
  CHECK(output.run(false, 9) == std::vector{1, 3, 4});
  const std::string text = read_file(output.path);
  CHECK(
      text.starts_with("hardware,stack,launch,cache,op,m,n,k,dtype,weight_dtype,tile_m,tile_n,tile_k,stages,"
                       "split,clock_mhz,latency_us,energy_j,sustained_s,mean_clock_mhz,spread_pct,samples,"
                       "measured_clock_mhz,device,driver,libraries\n"));
  CHECK(text == Mentions{"\nimaginary,probe,graph,cold,gemm,1,2,3,bf16,,16,64,64,4,1,"
                         "5,1.0000,0.000007000,6.00,8,2.00,3,4,Imaginary GPU,"});

  Output quick;
  quick.shapes = quick_suite(1);
  quick.run(false, 999);
  const std::vector<Job> first = plan_runnable_jobs(quick.shapes, quick.device, {});
  const std::vector<Job> again = plan_jobs(parse_csv(read_file(quick.path), "out"), quick.device, {});
  REQUIRE(again.size() == first.size());
  for (size_t i = 0; i < first.size(); ++i) CHECK(again[i].cells == first[i].cells);
}

TEST_CASE("a run cut off at any byte resumes to the same file") {
  const Output output;
  output.run(false, 9);
  const std::string whole = read_file(output.path);
  for (size_t length = 0; length <= whole.size(); ++length) {
    std::filesystem::resize_file(output.path, length);
    output.run(true, 9);
    REQUIRE(read_file(output.path) == whole);
  }
}

TEST_CASE("resuming measures only what is missing, and never spoils another file") {
  Output output;
  CHECK(output.run(true, 1) == std::vector{1});
  CHECK(output.run(true, 9) == std::vector{3, 4});
  CHECK(output.run(true, 9).empty());
  const std::string before = read_file(output.path);
  output.device.name = "Another";
  CHECK(message_of<BadInput>([&] { output.run(true, 9); }) == Mentions{"another device"});
  output.shapes = table_of({"op=read bytes=16"});
  CHECK(message_of<BadInput>([&] { output.run(true, 9); }) == Mentions{"these shapes"});
  CHECK(read_file(output.path) == before);
}

TEST_CASE("a skipped or wrong row is reported and the rest run; a device error stops the run") {
  const Output output;
  const std::vector<Job> jobs = plan_jobs(output.shapes, output.device, {});
  const auto run = [](const Job& job) -> std::string {
    if (job.number == 1) throw Skip("too big");
    if (job.number == 3) throw WrongResult("off by one");
    return "fine";
  };
  std::ostringstream log;
  const Tally tally = run_jobs(jobs, run, log);
  CHECK(std::vector{tally.done, tally.skipped, tally.wrong} == std::vector{1, 2, 1});
  CHECK(log.str() == Mentions{"skipped row 2 (moe): the probe has no kernel for moe\n"});
  CHECK(log.str() == Mentions{"wrong result in row 3"});
  CHECK(log.str() == Mentions{"4/4 row 4 (gemm stack=probe"});
  const auto fault = [](const Job&) -> std::string { throw std::runtime_error("fault"); };
  CHECK(message_of<std::runtime_error>([&] { run_jobs(jobs, fault, log); }) == Mentions{"k=3): fault"});
}

TEST_CASE("the hardware file takes nominal figures, and says where each came from") {
  Device device = imaginary_device();
  device.capability = 121;
  device.clock_mhz = device.memory_clock_mhz = 1000;
  device.memory_bus_bits = 4096;
  device.smem_bytes = 100 << 10;
  device.l2_bytes = 9 << 19;
  device.memory_bytes = int64_t{1} << 34;
  Findings findings;
  findings.mma_flops_per_clk = 1000;
  findings.gemm_flops_per_clk = 3000;
  findings.l2_latency_clk = 200;
  findings.sustained_s = 1.2;
  findings.reads = {
      {1 << 20, 5e6, 1000}, {2 << 20, 3e6, 1000}, {4 << 20, 2e6, 1000}, {64 << 20, 0.9e6, 1000}};
  const std::string text = hardware_file(device, findings);
  for (const char* part :
       {"format_version = 1\nname = \"imaginary-gpu\"\narchitecture = \"sm120\"", "cores = 100  # device",
        "clock = \"1000 MHz\"", "[matrix]\nrate = \"4096 FLOP/clk\"  # measured",
        "[smem]\ncapacity = \"100 KiB\"  # device property\n\n", "[l2]\ncapacity = \"4.50 MiB\"",
        "bandwidth = \"6667 B/clk\"", "latency = \"200 clk\"", "[hbm]\ncapacity = \"16384 MiB\"",
        "bandwidth = \"1024 GB/s\"  # device", "#: probe,kernel,warm,read,,67108864,,,,1.2,74.5654,1000\n",
        "memory.sustained = 0.8789"}) {
    CHECK(text == Mentions{part});
  }
  CHECK(text == Mentions{"W\"  # assumed, for lack of NVML"});
  device.power_limit_w = 100;
  findings.gemm_flops_per_clk = 1040;
  CHECK(hardware_file(device, findings) == Mentions{"[power]\nlimit = \"100 W\""});
  CHECK(hardware_file(device, findings) == Mentions{"\"1024 FLOP/clk\""});
}

TEST_CASE("the link is the NVLinks, else PCIe, else what a copy suggests") {
  Device device = imaginary_device();
  Findings findings;
  findings.pcie_bytes_per_us = 25e3;
  const auto has_link = [&](const std::string& rate) {
    return hardware_file(device, findings) == Mentions{"[link]\nbandwidth = \"" + rate + " GB/s\""};
  };
  CHECK(has_link("32"));
  device.pcie_generation = 5;
  device.pcie_lanes = 16;
  CHECK(has_link("64"));
  device.nvlinks = 18;
  CHECK(has_link("450"));
  device.capability = 100;
  CHECK(has_link("900"));
}
