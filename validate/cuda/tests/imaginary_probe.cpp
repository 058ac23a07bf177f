// `tilesim-probe --describe` on a GPU whose properties and microbenchmarks a test has made up. They come in
// the variable GPU, as "cores=100 clock=1500 ...", with "read16=4000" for 4000 GB/s over 16 MiB.
#include <cstdlib>
#include <fstream>

#include "host/hardware_file.hpp"
#include "host/options.hpp"
#include "host/suites.hpp"

int main(int argc, char** argv) {
  using namespace tilesim::probe;
  const char* const words = std::getenv("GPU");
  if (words == nullptr) return 1;
  const Cells cells = table_of({words}).rows.front().cells;
  const auto figure = [&](const std::string& key) {
    return cells.contains(key) ? std::stod(cells.at(key)) : 0;
  };
  constexpr double kMiB = 1 << 20;

  Device device{"Imaginary GPU"};
  device.capability = static_cast<int>(figure("sm"));
  device.cores = static_cast<int>(figure("cores"));
  device.memory_bus_bits = 4000;
  device.memory_clock_mhz = figure("hbm");
  device.l2_bytes = static_cast<int64_t>(figure("l2") * kMiB);
  device.memory_bytes = int64_t{16} << 30;
  device.nvlinks = static_cast<int>(figure("nvlinks"));
  if (cells.contains("watts")) device.power_limit_w = figure("watts");

  Findings findings{figure("clock"), figure("gemm_clock")};
  findings.gemm_flops_per_clk = figure("gemm");
  findings.sustained_s = 1.2;
  findings.pcie_bytes_per_us = 25e3;
  for (int64_t size = 1; size <= 1024; size *= 2) {
    const std::string name = std::to_string(size);
    const double clock = cells.contains("clock" + name) ? figure("clock" + name) : figure("clock");
    findings.reads.push_back({size << 20, 1000 * figure("read" + name), clock});
  }
  std::ofstream(parse_options(argc, argv).out) << hardware_file(device, findings);
}
