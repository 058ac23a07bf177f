#include "gpu/timer.hpp"

#include <algorithm>

#include "operators/memory.hpp"
#include "operators/microbenchmarks.hpp"

namespace tilesim::probe {
namespace {

// A full launch queue would block the host behind the closed gate.
constexpr int kMaxQueued = 32;
// Warm work is repeated until a sample lasts this long, so that the events' resolution hardly matters.
constexpr double kWarmSampleUs = 200;
// Long enough for an idle GPU to raise its clock.
constexpr double kWarmUpSeconds = 0.05;
constexpr int kFrameSamples = 100;

// An empty kernel on either side makes every launch of the work a dependent one, as in a model's graph.
Launch framed(const Launch& launch, int repeats) {
  return [=](Stream stream) {
    launch_empty(stream);
    for (int repeat = 0; repeat < repeats; ++repeat) launch(stream);
    launch_empty(stream);
  };
}

// Libraries are called only while capturing, when the gate is open, so they are free to allocate or load.
// Waiting for the stream or the device would spoil the capture.
class Graph {
 public:
  Graph(const Launch& launch, Stream stream) {
    cudaGraph_t graph = nullptr;
    PROBE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    try {
      launch(stream);
    } catch (...) {
      // The stream has to leave capture. That fails if the error spoilt the capture, which is no news.
      if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) graph_.reset(graph);
      static_cast<void>(cudaGetLastError());
      throw;
    }
    PROBE_CUDA(cudaStreamEndCapture(stream, &graph));
    graph_.reset(graph);
    cudaGraphExec_t executable = nullptr;
    PROBE_CUDA(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    executable_.reset(executable);
    // The first launch uploads the graph, which must not happen behind the gate.
    replay()(stream);
    wait_for_device();
  }

  Launch replay() const {
    return [this](Stream stream) { PROBE_CUDA(cudaGraphLaunch(executable_.get(), stream)); };
  }

  int nodes() const {
    size_t count = 0;
    PROBE_CUDA(cudaGraphGetNodes(graph_.get(), nullptr, &count));
    return static_cast<int>(count);
  }

 private:
  Owned<cudaGraph_t, cudaGraphDestroy> graph_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace

StoppingRule stopping_rule(const Device& device, double max_seconds) {
  StoppingRule rule;
  rule.max_seconds = max_seconds;
  rule.throttled_below_mhz = 0.75 * device.clock_mhz;
  return rule;
}

Timer::Timer(const Device& device, double max_seconds)
    : cores_(device.cores),
      rule_(stopping_rule(device, max_seconds)),
      stopwatch_(gate_, cores_),
      flush_data_(Tensor::random(Dtype::kWord, 2, device.l2_bytes / 4)),
      flush_sums_(Dtype::kWord, 1, cores_ * kBenchBlocksPerCore * kBenchThreads) {}

// Reading twice its size leaves L2 clean. Clearing a buffer would leave dirty lines, and the kernel under
// test would pay for writing them back.
void Timer::flush_l2() const {
  const int64_t chunks = flush_data_.rows() * flush_data_.cols() * 4 / kChunkBytes;
  launch_read(
      {flush_data_.data(), chunks, chunks, cores_ * kBenchBlocksPerCore, flush_sums_.data<uint32_t>()},
      stream());
}

Measurement Timer::time_in_graph(const Launch& launch, bool warm) {
  const Graph frame(framed(launch, 0), stream()), once(framed(launch, 1), stream());
  if (!warm) return difference(once.replay(), frame.replay(), 1, false);
  const int most = std::max(1, kMaxQueued / std::max(1, once.nodes() - frame.nodes()));
  const double wanted = kWarmSampleUs / sample(once.replay(), true).microseconds;
  const int repeats = static_cast<int>(std::clamp<double>(wanted, 1, most));
  const Graph repeated(framed(launch, repeats), stream());
  return difference(repeated.replay(), frame.replay(), repeats, true);
}

Measurement Timer::time_in_stream(const Launch& launch) {
  constexpr int kRepeats = kMaxQueued / 2;
  return difference(framed(launch, kRepeats), framed(launch, 0), kRepeats, true);
}

Sample Timer::sample(const Launch& work, bool warm) {
  if (!warm) flush_l2();
  gate_.while_closed([&] {
    stopwatch_.hold();
    stopwatch_.start();
    work(stream());
    stopwatch_.stop();
  });
  const Sample result = stopwatch_.read();
  if (gate_.timed_out()) {
    throw std::runtime_error(
        "launches are waiting for the GPU, so they cannot be timed. Unset CUDA_LAUNCH_BLOCKING; under a "
        "profiler, use --once");
  }
  return result;
}

Measurement Timer::difference(const Launch& work, const Launch& frame, int repeats, bool warm) {
  const HostClock clock = real_clock();
  const double start = clock.seconds();
  do {
    work(stream());
    wait_for_device();
  } while (clock.seconds() - start < kWarmUpSeconds);

  std::vector<Sample> frames(kFrameSamples);
  for (Sample& taken : frames) taken = sample(frame, warm);
  const double overhead = summarise(frames).latency_us;
  const Measurement result = sample_until_stable(
      [&] {
        const Sample taken = sample(work, warm);
        return Sample{(taken.microseconds - overhead) / repeats, taken.clock_mhz};
      },
      rule_, clock);
  if (result.latency_us <= 0) throw Skip("its time was lost in the noise; is another process using the GPU?");
  return result;
}

}  // namespace tilesim::probe
