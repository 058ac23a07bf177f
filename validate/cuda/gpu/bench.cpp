#include "gpu/bench.hpp"

#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cmath>

#include "operators/memory.hpp"
#include "operators/microbenchmarks.hpp"

namespace tilesim::probe {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int kProfiledCalls = 4;

// A read goes round its data so often that its launch is a negligible part of it.
int64_t passes_of(const Shape& shape, int64_t steady_bytes = 4096 * kMiB) {
  return shape.op == Op::kRead ? std::max<int64_t>(1, steady_bytes / shape.bytes) : 1;
}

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

Rotation empty_kernel() { return {{{Step{"empty", launch_empty}}}}; }

double clocks(const Measurement& measurement) { return measurement.latency_us * measurement.clock_mhz; }

double per_clock(double amount, const Measurement& measurement) {
  return measurement.clock_mhz > 0 ? amount / clocks(measurement) : 0;
}

}  // namespace

Bench::Bench(const Device& device, Meter meter)
    : device_(device),
      timer_(device, std::move(meter)),
      libraries_{cublaslt_gemms(), cudnn_attention(), 1},
      collectives_(nccl_collectives(device)) {}

Rotation Bench::checked_rotation(const Job& job, bool rotates, Coverage coverage, int64_t passes) {
  const Backend backend = job.libraries
                              ? Backend{libraries_.gemm, libraries_.attention, libraries_.row_multiple}
                              : own_backend(job.shape, device_.cores);
  const auto make_set = [&] { return make_steps(job.shape, backend, device_.cores, passes); };
  Rotation rotation =
      rotates ? cold_rotation(make_set, rotating_bytes(job.shape), device_.l2_bytes) : Rotation{{make_set()}};
  verify(rotation.sets.back(), coverage, timer_.stream());
  return rotation;
}

void Bench::check(const Job& job) {
  if (is_collective(job.shape.op)) {
    collectives_(job.shape, std::nullopt);
  } else {
    checked_rotation(job, false, Coverage::kEverything, passes_of(job.shape, 16 * kMiB));
  }
}

Measurement Bench::measure(const Job& job) {
  if (is_collective(job.shape.op)) return collectives_(job.shape, StoppingRule{});
  const int64_t passes = passes_of(job.shape);
  Measurement result = timer_.time_in_graph(checked_rotation(job, !job.warm, Coverage::kSample, passes), {});
  result.latency_us /= static_cast<double>(passes);
  return result;
}

void Bench::profile(const Job& job, bool steady) {
  if (is_collective(job.shape.op))
    throw Skip("the profiler runs kernels one at a time, which a collective cannot");
  const Rotation rotation = checked_rotation(job, steady && !job.warm, Coverage::kSample, 1);
  steady = steady && !rotation.needs_flush;
  for (const std::vector<Step>& steps : rotation.sets) launch_steps(steps, timer_.stream());
  if (!steady) timer_.flush_l2();
  wait_for_device();
  PROBE_CUDA(cudaProfilerStart());
  try {
    const NvtxRange row("row " + std::to_string(job.number));
    std::optional<NvtxRange> state;
    if (steady) state.emplace("steady " + std::to_string(kProfiledCalls));
    for (int call = 0; call < (steady ? kProfiledCalls : 1); ++call)
      launch_steps(rotation.sets[call % rotation.sets.size()], timer_.stream());
    wait_for_device();
  } catch (...) {
    report_cleanup(cudaProfilerStop() == cudaSuccess, "cudaProfilerStop");
    throw;
  }
  PROBE_CUDA(cudaProfilerStop());
}

Measurement Bench::measure(const Step& step, bool warm) {
  verify({step}, Coverage::kSample, timer_.stream());
  return timer_.time_in_graph({{{step}}, !warm}, kBriefSpan);
}

// An idle GPU takes some tenths of a second to raise its clock.
double Bench::light_load_mhz() { return timer_.time_in_graph(empty_kernel(), {0.4, 0.1}).clock_mhz; }

double Bench::pcie_bytes_per_us() {
  constexpr int64_t kBytes = 8 * kMiB;
  void* host = nullptr;
  PROBE_CUDA(cudaHostAlloc(&host, kBytes, cudaHostAllocDefault));
  const Owned<void*, cudaFreeHost> owner(host);
  const std::shared_ptr<void> target = allocate_on_device(kBytes);
  return kBytes / timer_.microseconds_in_stream([&](Stream stream) {
    PROBE_CUDA(cudaMemcpyAsync(target.get(), host, kBytes, cudaMemcpyHostToDevice, stream));
  });
}

Findings Bench::microbenchmarks() {
  const int cores = device_.cores;
  Findings found;
  found.clock_mhz = light_load_mhz();
  found.stream_launch_us = timer_.microseconds_in_stream(launch_empty);
  found.graph_launch_us = timer_.time_in_graph(empty_kernel(), kBriefSpan).latency_us;
  if (device_.nvlinks == 0 && device_.pcie_lanes == 0) found.pcie_bytes_per_us = pcie_bytes_per_us();

  Job job;
  job.warm = true;
  job.shape.op = Op::kRead;
  for (int64_t bytes = kMiB; bytes <= std::min(1024 * kMiB, device_.memory_bytes / 4); bytes *= 2) {
    job.shape.bytes = bytes;
    const Measurement read = measure(job);
    found.reads.push_back({bytes, static_cast<double>(bytes) / read.latency_us, read.clock_mhz});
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
  job.libraries = true;
  job.shape.op = Op::kGemm;
  job.shape.dtype = Dtype::kFp16;
  job.shape.m = job.shape.n = job.shape.k = kDescribingGemm;
  const Measurement gemm = measure(job);
  found.gemm_flops_per_clk = per_clock(2 * std::pow(kDescribingGemm, 3) / cores, gemm);
  found.sustained_s = gemm.sustained_s;
  found.gemm_clock_mhz = gemm.clock_mhz;
  return found;
}

}  // namespace tilesim::probe
