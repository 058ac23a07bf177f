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

  void remark(const std::string& what, double value, int decimals, const std::string& unit) {
    if (value > 0) line("# measured: " + what + ", " + with_decimals(value, decimals) + " " + unit);
  }

  std::string text() const { return text_.str(); }

 private:
  std::ostringstream text_;
};

constexpr double kKiB = 1024, kMiB = 1024 * kKiB;

void write_memories(Writer& out, const Device& device, const Findings& findings) {
  out.line("\n[smem]");
  out.figure("capacity", device.smem_bytes / kKiB, "KiB", "device property");
  out.figure("latency", std::round(findings.smem_latency_clk), "clk", "measured");
  out.remark("bandwidth per core", findings.smem_bytes_per_clk, 1, "B/clk");

  // A split L2 keeps shared data in both halves. In a smaller set, cores would ask for the same lines at
  // once.
  double l2_bytes_per_clk = 0;
  for (const ReadRate& read : findings.reads) {
    if (2 * read.working_set > device.l2_bytes || read.clock_mhz <= 0) continue;
    l2_bytes_per_clk = read.bytes_per_us / read.clock_mhz;
  }
  out.line("\n[l2]");
  out.figure("capacity", device.l2_bytes / kMiB, "MiB", "device property");
  out.figure("bandwidth", std::round(l2_bytes_per_clk), "B/clk",
             "measured, reading up to half of it; whole device");
  out.figure("latency", std::round(findings.l2_latency_clk), "clk", "measured");

  out.line("\n[hbm]");
  out.figure("capacity", std::floor(device.memory_bytes / kMiB), "MiB", "device property");
  out.figure("bandwidth", std::round(2 * device.memory_clock_mhz * device.memory_bus_bits / 8 / 1000), "GB/s",
             "device properties: bus width x memory clock x 2");
  out.figure("latency", std::round(findings.hbm_latency_ns), "ns", "measured");
  for (const ReadRate& read : findings.reads) {
    out.remark("reading " + with_decimals(read.working_set / kMiB, 0) + " MiB over and over",
               read.bytes_per_us / 1000, 0, "GB/s");
  }
}

}  // namespace

std::string hardware_file(const Device& device, const Findings& findings) {
  Writer out;
  out.line("format_version = 1");
  out.line("name = " + in_quotes(slug(device.name)));
  out.line("architecture = \"sm" + std::to_string(architecture(device.capability)) +
           "\"  # supplies all that is left out; the device is sm_" + std::to_string(device.capability));
  out.line("source = " +
           in_quotes("tilesim-probe --describe on " + device.name + ", driver " + device.driver));
  out.line("cores = " + std::to_string(device.cores) + "  # device property");
  out.figure("clock", std::round(device.clock_mhz), "MHz", "device property: the peak clock");
  out.remark("an empty kernel in a graph", findings.graph_launch_us, 2, "us");
  out.remark("an empty kernel in a stream", findings.stream_launch_us, 2, "us");

  if (const double best = std::max(findings.mma_flops_per_clk, findings.gemm_flops_per_clk); best > 0) {
    out.line("\n[matrix]");
    out.figure("rate", nominal_rate(best), "FLOP/clk",
               "measured, rounded up to a power of two; 16-bit, per core");
    out.remark("warp-level MMAs", findings.mma_flops_per_clk, 0, "FLOP/clk");
    out.remark("a large cuBLASLt GEMM", findings.gemm_flops_per_clk, 0, "FLOP/clk");
  }
  write_memories(out, device, findings);
  if (device.power_limit_w) {
    out.line("\n[power]");
    out.figure("limit", *device.power_limit_w, "W", "NVML: the enforced limit");
  }
  return out.text();
}

}  // namespace tilesim::probe
