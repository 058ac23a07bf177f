#include "gpu/bench.hpp"

#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include "operators/memory.hpp"
#include "operators/microbenchmarks.hpp"

namespace tilesim::probe {
namespace {

constexpr int64_t kMiB = 1 << 20;
// A warm read goes on for this long, so that its launch is a negligible part of it.
constexpr int64_t kSteadyBytes = 4096 * kMiB;

// NVTX returns a nesting depth, or a negative number for an error and for having no tool attached.
void check_nvtx(int depth, const char* call) {
  report_cleanup(depth >= 0 || depth == NVTX_NO_PUSH_POP_TRACKING, call);
}

class NvtxRange {
 public:
  explicit NvtxRange(const std::string& name) { check_nvtx(nvtxRangePushA(name.c_str()), "nvtxRangePushA"); }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange() { check_nvtx(nvtxRangePop(), "nvtxRangePop"); }
};

void launch_steps(const std::vector<Step>& steps, Stream stream) {
  if (steps.size() == 1) return steps.front().launch(stream);
  for (const Step& step : steps) {
    const NvtxRange range(step.name);
    step.launch(stream);
  }
}

double clocks(const Measurement& measurement) { return measurement.latency_us * measurement.clock_mhz; }

double per_clock(double amount, const Measurement& measurement) {
  return measurement.clock_mhz > 0 ? amount / clocks(measurement) : 0;
}

}  // namespace

Bench::Bench(const Device& device, double max_seconds_per_row)
    : device_(device),
      rule_(stopping_rule(device, max_seconds_per_row)),
      timer_(device, max_seconds_per_row),
      libraries_{cublaslt_gemms(), cudnn_attention(), 1},
      collectives_(nccl_collectives(device)) {}

Workload Bench::checked_workload(const Job& job, Coverage coverage, int64_t steady_bytes) {
  const Backend backend = job.libraries ? libraries_ : own_backend(job.shape, device_.cores);
  Workload workload = make_workload(job.shape, backend, device_.cores, job.warm ? steady_bytes : 0);
  verify(workload.steps, coverage, timer_.stream());
  return workload;
}

void Bench::check(const Job& job) {
  if (is_collective(job.shape.op)) {
    collectives_(job.shape, std::nullopt);
  } else {
    checked_workload(job, Coverage::kEverything, 16 * kMiB);
  }
}

Measurement Bench::measure(const Job& job) {
  if (is_collective(job.shape.op)) return collectives_(job.shape, rule_);
  const Workload workload = checked_workload(job, Coverage::kSample, kSteadyBytes);
  Measurement result =
      timer_.time_in_graph([&](Stream stream) { launch_steps(workload.steps, stream); }, job.warm);
  result.latency_us /= static_cast<double>(workload.passes);
  return result;
}

void Bench::profile(const Job& job) {
  if (is_collective(job.shape.op))
    throw Skip("the profiler runs kernels one at a time, which a collective cannot");
  const Workload workload = checked_workload(job, Coverage::kSample, 0);
  if (!job.warm) timer_.flush_l2();
  wait_for_device();
  PROBE_CUDA(cudaProfilerStart());
  try {
    const NvtxRange range("row " + std::to_string(job.number));
    launch_steps(workload.steps, timer_.stream());
    wait_for_device();
  } catch (...) {
    report_cleanup(cudaProfilerStop() == cudaSuccess, "cudaProfilerStop");
    throw;
  }
  PROBE_CUDA(cudaProfilerStop());
}

Measurement Bench::measure(const Step& step, bool warm) {
  verify({step}, Coverage::kSample, timer_.stream());
  return timer_.time_in_graph(step.launch, warm);
}

Findings Bench::microbenchmarks() {
  const int cores = device_.cores;
  Findings found;
  found.stream_launch_us = timer_.time_in_stream(launch_empty).latency_us;
  found.graph_launch_us = timer_.time_in_graph(launch_empty, true).latency_us;

  for (int64_t bytes = kMiB; bytes <= std::min(1024 * kMiB, device_.memory_bytes / 4); bytes *= 2) {
    const Measurement read = measure(read_step(bytes, kSteadyBytes / bytes, cores), true);
    found.reads.push_back({bytes, kSteadyBytes / read.latency_us, read.clock_mhz});
  }

  // The cold chase visits each node once, so every hop misses; 16 MiB is within the TLB's reach.
  constexpr Chase kSmem{1024, 4, 50'000, true}, kL2{8192, 128, 10'000, false},
      kHbm{16384, 1024, 10'000, false};
  found.smem_latency_clk = clocks(measure(chase_step(kSmem), true)) / kSmem.hops;
  found.l2_latency_clk = clocks(measure(chase_step(kL2), true)) / kL2.hops;
  found.hbm_latency_ns = 1000 * measure(chase_step(kHbm), false).latency_us / kHbm.hops;

  if (device_.capability >= 80) {
    constexpr int kLoads = 16384, kIterations = 4096;
    found.smem_bytes_per_clk = per_clock(1.0 * kBenchWarpsPerCore * kLoads * kBytesPerMatrixLoad,
                                         measure(smem_read_step(kLoads, cores), true));
    found.mma_flops_per_clk =
        per_clock(1.0 * kBenchWarpsPerCore * kIterations * kMmasPerIteration * kFlopsPerMma,
                  measure(mma_step(kIterations, cores), true));
  }
  // From Hopper on, only the library's kernels reach the tensor cores' full rate.
  Job gemm;
  gemm.libraries = gemm.warm = true;
  gemm.shape.dtype = Dtype::kFp16;
  gemm.shape.m = gemm.shape.n = gemm.shape.k = 8192;
  found.gemm_flops_per_clk =
      per_clock(2.0 * gemm.shape.m * gemm.shape.n * gemm.shape.k / cores, measure(gemm));
  return found;
}

}  // namespace tilesim::probe
