#include "serving/deployment.hpp"

#include "hw_models/devices/package.hpp"
#include "hw_models/devices/power.hpp"

namespace tilesim::serving {
namespace {

Run prefill_run(Run run) {
  const ServingLoad& load = run.load;
  if (load.prefill_tp + load.prefill_dp + load.prefill_ep > 0) {
    run.layout = {.tp = std::max<Count>(1, load.prefill_tp),
                  .dp = std::max<Count>(1, load.prefill_dp),
                  .ep = std::max<Count>(1, load.prefill_ep)};
  }
  // These describe the pool that decodes.
  run.load.max_batch = run.load.kv_tokens = 0;
  return run;
}

Seconds metric_of(const Served& served, ServingMetric metric) {
  if (metric == ServingMetric::tpot && served.tpot.percentiles.empty())
    throw InputError("metric: no request has a second token, so there is no tpot");
  const EnumArray<ServingMetric, Seconds> all{
      {served.latency.mean, served.ttft.mean, served.tpot.mean, served.time / served.output_tokens}};
  return all[metric];
}

}  // namespace

Deployment::Deployment(const Run& run, const Setup& setup, const DeploymentParts& parts) {
  const bool apart = run.load.prefill_replicas > 0;
  pools_.emplace_back(run, setup, apart ? Duties::decode : Duties::both, parts.drafting);
  if (!apart) return;
  at_place("the prefill pool", [&] {
    pools_.emplace_back(prefill_run(run), parts.prefill_setup.value_or(setup), Duties::prefill,
                        parts.drafting);
  });
}

void Deployment::adopt_host(const Stack& stack) {
  for (Pool& pool : pools_) {
    Stack& own = pool.setup.stack;
    own.step_host = stack.step_host;
    own.serving.sequence_host = stack.serving.sequence_host;
    own.engine.launch_host = stack.engine.launch_host;
    own.engine.request_host = stack.engine.request_host;
    own.engine.token_host = stack.engine.token_host;
  }
}

void Deployment::forget_kernels() {
  for (Pool& pool : pools_) pool.steps.simulator().forget_kernels();
}

// Pools of one kind of device share a node if they fit in it. Otherwise the slower network sets the pace.
TransferTime Deployment::transfer_time(Count devices) {
  constexpr Bytes kSmall{1 << 20};
  constexpr Bytes kLarge{1 << 30};
  TransferTime slowest{.rate = Bandwidth{std::numeric_limits<double>::infinity()}};
  if (pools_.size() == 1) return slowest;
  const bool alike = pools_[0].setup.device.hardware.name == pools_[1].setup.device.hardware.name;
  for (Pool& pool : pools_) {
    const System& system = pool.setup.device.system;
    const Count stride =
        system.platform || (alike && devices <= system.node.devices) ? 1 : system.node.devices;
    at_place("the transfer between pools", [&] { require_devices(system, 2 * stride); });
    const auto time = [&](Bytes bytes) {
      return pool.steps.simulator().model().send(bytes, stride, 2 * stride).total.time;
    };
    const Bandwidth rate = (kLarge - kSmall) / (time(kLarge) - time(kSmall));
    if (rate < slowest.rate) slowest = {max(time(kSmall) - kSmall / rate, {}), rate};
  }
  return slowest;
}

// Returns the result of a mean device.
Result Deployment::account(std::size_t index, const Cluster& cluster, Served& served,
                           const ServingLoad& load) {
  constexpr double kSecondsAYear = 365.25 * 24 * 3600;
  constexpr Joules kKilowattHour{3.6e6};
  Pool& pool = pools_[index];
  const Device& device = pool.setup.device;
  const double stages = product(pool.engines, pool.run.layout.pp);
  Result unused;
  Result mean;
  mean.add(pool.steps.take_charges(index == 0 ? served.typical : unused), 1 / stages);
  if (!mean.clock) mean.clock = device.hardware.clock;
  const Watts idle = PowerModel(device).idle(mean.clock);
  if (const Seconds host = cluster.host_time(index) / stages; host > served.time * 1e-9)
    mean.add(idling("host", Component::head, Wait::launch, host, idle));
  if (const Seconds rest = served.time - mean.total.time; rest > served.time * 1e-9)
    mean.add(idling("idle", Component::bubble, Wait::requests, rest, idle));

  const double devices = as_double(pool.devices());
  served.energy += mean.total.energy * devices;
  served.usd +=
      devices * (cost_of(device.hardware) * served.time.value / (kSecondsAYear * load.lifetime_years) +
                 load.usd_per_kwh * (mean.total.energy / kKilowattHour));
  served.pools.push_back(pool.settings());
  return mean;
}

Outcome Deployment::serve(const Traffic& traffic, const ServingLoad& load, Progress progress) {
  std::vector<std::string> warnings;
  Count devices = 0;
  for (Pool& pool : pools_) {
    pool.engines =
        pool.engines_a_replica * (&pool == &pools_.front() ? load.replicas : load.prefill_replicas);
    pool.check(traffic, warnings);
    devices += pool.devices();
  }
  if (devices > limits::kDevices)
    throw InputError("replicas: {} devices are more than the limit, {}", devices, limits::kDevices);

  Cluster cluster(pools_, transfer_time(devices), traffic, load);
  const auto served = std::make_shared<Served>(cluster.run(progress));
  served->devices = devices;
  served->warnings = std::move(warnings);
  for (const Pool& pool : pools_) {
    if (!pool.refusal.empty()) served->refusal = pool.refusal;
  }
  sum_up(*served, load);
  Outcome outcome{
      .result = account(0, cluster, *served, load), .first_token = served->ttft.mean, .period = served->time};
  if (pools_.size() > 1) account(1, cluster, *served, load);
  outcome.energy = served->energy;
  outcome.served_metric = metric_of(*served, load.metric);

  const Pool& pool = pools_.front();
  const Hardware& hardware = pool.setup.device.hardware;
  Capacity& capacity = served->capacity = {pool.cache.use, pool.cache.reserve, true};
  capacity.use.kv_cache = cluster.peak_cache();
  capacity.held = holdings_of(capacity.use, pool.run.conditions.placement, capacity.reserve, hardware);
  capacity.fits = capacity.held[hardware.caches()].total() <= hardware.main_memory().capacity;
  outcome.served = served;
  return outcome;
}

}  // namespace tilesim::serving
