#include "serving/closed_loops.hpp"

#include "serving/loaded_service.hpp"

namespace tilesim::serving {
namespace {

const LoadedService& service_of(const Run& run) { return static_cast<const LoadedService&>(*run.service); }

}  // namespace

ClosedLoops::ClosedLoops(Run run, const Setup& setup)
    : run_(std::move(run)), deployment_(service_of(run_).deploy(run_, setup)) {}

ClosedLoops::~ClosedLoops() = default;

Outcome ClosedLoops::operator()(Count concurrency, Count replicas, Count prefill_replicas) {
  ServingLoad load = run_.load;
  std::tie(load.concurrency, load.replicas, load.prefill_replicas) =
      std::tie(concurrency, replicas, prefill_replicas);
  load.rate = 0;
  load.request_count = kRequestsAClient * concurrency;
  if (load.arrivals.empty()) return deployment_->serve(draw_traffic(run_.step, load), load);
  // A few requests would not stand for a trace's lengths.
  constexpr Count kFewestOfATrace = 500;
  Traffic traffic = service_of(run_).traffic;
  const std::size_t own = traffic.requests.size();
  traffic.requests.resize(static_cast<std::size_t>(std::max(load.request_count, kFewestOfATrace)));
  for (std::size_t index = 0; index < traffic.requests.size(); ++index) {
    traffic.requests[index] = service_of(run_).traffic.requests[index % own];
    traffic.requests[index].arrival = {};
  }
  return deployment_->serve(traffic, load);
}

std::vector<CurvePoint> throughput_curve(const Run& run, const Setup& setup, Progress progress) {
  constexpr std::size_t kMostPoints = 14;
  constexpr double kLeastGain = 1.02;
  ClosedLoops loops(run, setup);
  std::vector<CurvePoint> curve;
  for (Count clients = run.load.replicas * run.layout.dp; curve.size() < kMostPoints && clients <= 1 << 16;
       clients *= 2) {
    const auto served = loops(clients, run.load.replicas, run.load.prefill_replicas).served;
    const double rate = served->output_tokens / served->time.value / as_double(served->devices);
    const bool gains = curve.empty() || rate > kLeastGain * curve.back().tokens_per_s_per_device;
    curve.push_back({clients, rate, served->ttft.mean, served->tpot.mean});
    progress.report(curve.size(), kMostPoints);
    if (!gains) break;
  }
  progress.report(1, 1);
  return curve;
}

}  // namespace tilesim::serving
