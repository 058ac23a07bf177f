#include "gpu/timer.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "operators/memory.hpp"
#include "operators/microbenchmarks.hpp"

namespace tilesim::probe {
namespace {

// A full launch queue would block the host behind the closed gate.
constexpr int kGatedCalls = 16;
constexpr int kGatedRuns = 50;
// A replay lasts this long if it can, and so many are queued, so that the device never waits for the host.
constexpr double kReplayUs = 2000;
constexpr size_t kReplaysQueued = 4;

// An empty kernel on either side makes every launch of the work a dependent one, as in a model's graph.
Launch framed(const std::function<void(int, Stream)>& call, int calls) {
  return [=](Stream stream) {
    launch_empty(stream);
    for (int index = 0; index < calls; ++index) call(index, stream);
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

 private:
  Owned<cudaGraph_t, cudaGraphDestroy> graph_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace

Timer::Timer(const Device& device, Meter meter)
    : cores_(device.cores),
      meter_(std::move(meter)),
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

Measurement Timer::time_in_graph(const Rotation& work, const Span& span) {
  const int sets = static_cast<int>(work.sets.size());
  const auto call = [&](int index, Stream stream) {
    for (const Step& step : work.sets[index % sets]) step.launch(stream);
  };
  const double frame_us = gated(Graph(framed(call, 0), stream()).replay(), kGatedRuns).latency_us;
  const double call_us = gated(Graph(framed(call, 1), stream()).replay(), 1).latency_us - frame_us;
  // After a flush, only the first round is cold.
  const double most_rounds = work.needs_flush ? 1 : kMostCalls / sets;
  const double rounds = std::clamp(std::ceil(kReplayUs / std::max(call_us, 1.0) / sets), 1.0, most_rounds);
  const int calls = sets * static_cast<int>(rounds);
  const Graph graph(framed(call, calls), stream());
  Measurement result;
  if (work.needs_flush && calls <= kGatedCalls) {
    // So short a replay could outrun the host.
    result = gated(graph.replay(), kGatedRuns, true);
    result.latency_us = (result.latency_us - frame_us) / calls;
  } else {
    result = sustain(graph.replay(), work.needs_flush, frame_us, calls, work.needs_flush ? kBriefSpan : span);
  }
  if (result.latency_us <= 0) throw Skip("its time was lost in the noise; is another process using the GPU?");
  return result;
}

double Timer::microseconds_in_stream(const Launch& launch) {
  const auto call = [&](int, Stream stream) { launch(stream); };
  framed(call, 1)(stream());
  wait_for_device();
  const double frame_us = gated(framed(call, 0), kGatedRuns).latency_us;
  return (gated(framed(call, kGatedCalls), kGatedRuns).latency_us - frame_us) / kGatedCalls;
}

Measurement Timer::gated(const Launch& work, int runs, bool flush) {
  std::vector<Sample> samples(runs);
  for (Sample& sample : samples) {
    if (flush) flush_l2();
    gate_.while_closed([&] {
      stopwatch_.hold();
      stopwatch_.start();
      work(stream());
      stopwatch_.stop();
    });
    sample = stopwatch_.read();
    if (gate_.timed_out()) {
      throw std::runtime_error(
          "launches are waiting for the GPU, so they cannot be timed. Unset CUDA_LAUNCH_BLOCKING; under a "
          "profiler, use --once");
    }
  }
  return summarise(samples);
}

Measurement Timer::sustain(const Launch& replay, bool flush, double frame_us, int calls, const Span& span) {
  struct Lap {
    Event start, stop;
  };
  const auto queue = [&](const Lap& lap) {
    if (flush) flush_l2();
    lap.start.record(stream());
    replay(stream());
    lap.stop.record(stream());
  };
  const Event origin;
  const std::array<Lap, kReplaysQueued> laps;
  origin.record(stream());
  for (const Lap& lap : laps) queue(lap);

  size_t finished = 0;
  double now_s = 0;
  const auto run_for = [&](double seconds, size_t fewest) {
    std::vector<Sample> samples;
    for (const double end_s = now_s + seconds; now_s < end_s || samples.size() < fewest;) {
      const Lap& lap = laps[finished++ % laps.size()];
      samples.push_back({(lap.stop.microseconds_since(lap.start) - frame_us) / calls});
      now_s = lap.stop.microseconds_since(origin) / 1e6;
      queue(lap);
    }
    return samples;
  };
  run_for(span.settle_s, 1);
  std::vector<Sample> samples;
  stopwatch_.stamp_start();
  const Draw draw = meter_([&] { samples = run_for(span.measure_s, kFewestSamples); });
  stopwatch_.stamp_stop();

  Measurement result = summarise(samples);
  result.clock_mhz = stopwatch_.clock_mhz();
  // The sensors cannot tell the work from the flushes between.
  if (flush) return result;
  result.sustained_s = now_s;
  result.draw = draw;
  return result;
}

}  // namespace tilesim::probe
