#include "host/hardware_file.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <sstream>

#include "host/csv.hpp"

namespace tilesim::probe {
namespace {

// The simulator's profile for this compute capability, or the nearest one below it.
int architecture(int capability) {
  int nearest = 70;
  for (const int known : {75, 80, 86, 89, 90, 100, 103, 120}) {
    if (known <= capability) nearest = known;
  }
  return nearest;
}

std::string slug(const std::string& name) {
  std::string text;
  for (const char letter : lower_case(name)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      text += letter;
    } else if (!text.empty() && text.back() != '-') {
      text += '-';
    }
  }
  if (text.ends_with('-')) text.pop_back();
  return text;
}

std::string in_quotes(const std::string& text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + '"';
}

// Tensor cores do a power of two per clock, and a good kernel reaches over half of it. The margin keeps a
// slightly misread clock from doubling the result.
double nominal_rate(double measured) { return std::exp2(std::ceil(std::log2(measured / 1.05))); }

class Writer {
 public:
  void line(const std::string& text) { text_ << text << '\n'; }

  // A figure that is not known is left to the architecture's profile.
  void figure(const std::string& key, double value, const std::string& unit, const std::string& origin) {
    if (value <= 0) return;
    std::string number = with_decimals(value, 2);
    if (number.ends_with(".00")) number.resize(number.size() - 3);
    line(key + " = " + in_quotes(number + " " + unit) + "  # " + origin);
  }

  void share(const std::string& key, double value, const std::string& origin) {
    line(key + " = " + with_decimals(value, 4) + "  # " + origin);
  }

  void remark(const std::string& what, double value, int decimals, const std::string& unit) {
    if (value > 0) line("# measured: " + what + ", " + with_decimals(value, decimals) + " " + unit);
  }

  std::string text() const { return text_.str(); }

 private:
  std::ostringstream text_;
};

constexpr double kKiB = 1024, kMiB = 1024 * kKiB;

// No datasheet gives an L2's bandwidth. Where the slices' widths are known, reading reaches about this share.
constexpr double kSustainedL2 = 0.75;
// Of a large GEMM's time, the share in its inner loop.
constexpr double kInnerLoop = 0.97;

double per_clock(const ReadRate& read) { return read.clock_mhz > 0 ? read.bytes_per_us / read.clock_mhz : 0; }

// A split L2 keeps shared data in both halves, so half of it may already miss. In a set of under an eighth,
// cores would ask for the same lines at once.
ReadRate l2_read(const Device& device, const Findings& findings) {
  ReadRate best;
  for (const ReadRate& read : findings.reads) {
    const bool suits = 2 * read.working_set <= device.l2_bytes && 8 * read.working_set > device.l2_bytes;
    if (suits && per_clock(read) >= per_clock(best)) best = read;
  }
  return best;
}

double hbm_read_gb_per_s(const Findings& findings) {
  return findings.reads.empty() ? 0 : findings.reads.back().bytes_per_us / 1000;
}

// Refresh takes a few percent at least, so a read that comes nearer shows that the driver's figures are low.
double nominal_hbm_gb_per_s(const Device& device, const Findings& findings) {
  return std::round(std::max(2 * device.memory_clock_mhz * device.memory_bus_bits / 8 / 1000,
                             hbm_read_gb_per_s(findings) / 0.98));
}

double nominal_matrix_rate(const Findings& findings) {
  const double best = std::max(findings.mma_flops_per_clk, findings.gemm_flops_per_clk);
  return best > 0 ? nominal_rate(best) : 0;
}

void write_memories(Writer& out, const Device& device, const Findings& findings) {
  out.line("\n[smem]");
  out.figure("capacity", device.smem_bytes / kKiB, "KiB", "device property");
  out.figure("latency", std::round(findings.smem_latency_clk), "clk", "measured");
  out.remark("bandwidth per core", findings.smem_bytes_per_clk, 1, "B/clk");

  const ReadRate fitting = l2_read(device, findings);
  out.line("\n[l2]");
  out.figure("capacity", device.l2_bytes / kMiB, "MiB", "device property");
  out.figure("bandwidth", std::round(per_clock(fitting) / kSustainedL2), "B/clk",
             "the measured rate over cache.sustained; whole device");
  out.figure("latency", std::round(findings.l2_latency_clk), "clk", "measured");
  for (const ReadRate& read : findings.reads) {
    if (read.working_set >= fitting.working_set) break;
    out.remark("reading " + with_decimals(read.working_set / kMiB, 0) + " MiB over and over",
               read.bytes_per_us / 1000, 0, "GB/s");
  }

  out.line("\n[hbm]");
  out.figure("capacity", std::floor(device.memory_bytes / kMiB), "MiB", "device property");
  out.figure("bandwidth", nominal_hbm_gb_per_s(device, findings), "GB/s",
             "device properties: bus width x memory clock x 2");
  out.figure("latency", std::round(findings.hbm_latency_ns), "ns", "measured");
}

// Per direction, as datasheets give them.
double nvlink_gb_per_s(int capability) { return capability >= 100 ? 50 : capability == 86 ? 14.0625 : 25; }
double pcie_lane_gb_per_s(int generation) { return std::exp2(generation - 3); }

void write_link(Writer& out, const Device& device, const Findings& findings) {
  out.line("\n[link]");
  if (device.nvlinks > 0) {
    out.figure("bandwidth", device.nvlinks * nvlink_gb_per_s(device.capability), "GB/s",
               "NVML: " + std::to_string(device.nvlinks) + " active NVLinks");
  } else if (device.pcie_lanes > 0) {
    out.figure(
        "bandwidth", device.pcie_lanes * pcie_lane_gb_per_s(device.pcie_generation), "GB/s",
        "NVML: PCIe " + std::to_string(device.pcie_generation) + " x" + std::to_string(device.pcie_lanes));
  } else {
    // Packets' headers take a fifth or so, and every generation and width doubles the last.
    out.figure("bandwidth", std::exp2(std::ceil(std::log2(findings.pcie_bytes_per_us / 1000))), "GB/s",
               "a copy from the host, rounded up to a power of two; without NVML, NVLinks are not seen");
  }
}

void write_power(Writer& out, const Device& device) {
  constexpr double kUsualWattsPerCore = 5;
  out.line("\n[power]");
  out.figure("limit", device.power_limit_w.value_or(kUsualWattsPerCore * device.cores), "W",
             device.power_limit_w ? "NVML: the enforced limit" : "assumed, for lack of NVML");
}

// `tilesim measure --describe` reads these rows back, and simulates them.
void write_microbenchmarks(Writer& out, const Device& device, const Findings& findings) {
  out.line("\n# The microbenchmarks that this file is written from, in the measurement format.");
  out.line("#: stack,launch,cache,op,dtype,bytes,m,n,k,sustained_s,latency_us,measured_clock_mhz");
  const auto row = [&](const std::string& work, double microseconds, double clock_mhz) {
    if (clock_mhz > 0)
      out.line("#: " + work + with_decimals(findings.sustained_s, 1) + "," + with_decimals(microseconds, 4) +
               "," + with_decimals(clock_mhz, 0));
  };
  const int64_t smallest = l2_read(device, findings).working_set;
  for (const ReadRate& read : findings.reads) {
    if (read.working_set < smallest) continue;
    row("probe,kernel,warm,read,," + std::to_string(read.working_set) + ",,,,",
        read.working_set / read.bytes_per_us, read.clock_mhz);
  }
  const std::string side = std::to_string(kDescribingGemm) + ",";
  row("cuda-libraries,graph,warm,gemm,fp16,," + side + side + side,
      2 * std::pow(kDescribingGemm, 3) /
          (findings.gemm_flops_per_clk * device.cores * findings.gemm_clock_mhz),
      findings.gemm_clock_mhz);
}

// The inherited profile derates the nominal figures by shares that were fitted on another GPU.
void write_shares(Writer& out, const Device& device, const Findings& findings) {
  out.line("\n# These replace the values of the architecture's profile.\n[measured]");
  const double hbm = hbm_read_gb_per_s(findings) / nominal_hbm_gb_per_s(device, findings);
  out.share("memory.sustained", std::clamp(hbm, 0.6, 0.99), "the largest read, over hbm.bandwidth");
  out.share("cache.sustained", kSustainedL2, "assumed; only its product with l2.bandwidth is measured");
  out.share("rows.memory_share", std::clamp(hbm / 0.6, 0.6, 1.0), "the read is one of the row kernels");
  out.share("rows.cache_share", 1, "the same");
  out.share("rows.lockstep_loss", 0.002, "the least, since the measured rate includes it");
  out.figure("power.burst_time", 20, "ms", "assumed, so that these runs count as settled");
  if (findings.gemm_flops_per_clk > 0) {
    out.share("gemm.matrix_share",
              std::clamp(findings.gemm_flops_per_clk / nominal_matrix_rate(findings) / kInnerLoop, 0.3, 1.0),
              "the GEMM's inner loop, over matrix.rate");
  }
}

}  // namespace

std::string hardware_file(const Device& device, const Findings& findings) {
  Writer out;
  if (const auto preset = matching_preset(device)) out.line("# This product has a preset: " + *preset);
  out.line("format_version = 1");
  out.line("name = " + in_quotes(slug(device.name)));
  out.line("architecture = \"sm" + std::to_string(architecture(device.capability)) +
           "\"  # supplies all that is left out; the device is sm_" + std::to_string(device.capability));
  out.line("source = " +
           in_quotes("tilesim-probe --describe on " + device.name + ", driver " + device.driver));
  out.line("cores = " + std::to_string(device.cores) + "  # device property");
  const bool clocked = findings.clock_mhz > 0;
  out.figure("clock", std::round(clocked ? findings.clock_mhz : device.clock_mhz), "MHz",
             clocked ? "measured under a light load" : "device property: the peak clock");
  out.remark("an empty kernel in a graph", findings.graph_launch_us, 2, "us");
  out.remark("an empty kernel in a stream", findings.stream_launch_us, 2, "us");

  if (nominal_matrix_rate(findings) > 0) {
    out.line("\n[matrix]");
    out.figure("rate", nominal_matrix_rate(findings), "FLOP/clk",
               "measured, rounded up to a power of two; 16-bit, per core");
    out.remark("warp-level MMAs", findings.mma_flops_per_clk, 0, "FLOP/clk");
    out.remark("a large cuBLASLt GEMM", findings.gemm_flops_per_clk, 0, "FLOP/clk");
  }
  write_memories(out, device, findings);
  write_link(out, device, findings);
  write_power(out, device);
  write_microbenchmarks(out, device, findings);
  write_shares(out, device, findings);
  return out.text();
}

}  // namespace tilesim::probe
