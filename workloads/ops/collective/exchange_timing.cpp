// DeepEP's two forms, and the all-to-all that stands in where it cannot run.
#include <algorithm>
#include <cmath>

#include "workloads/ops/collective/exchange.hpp"
#include "workloads/ops/collective/lowering.hpp"
#include "workloads/ops/collective/timing.hpp"

namespace tilesim {
namespace {

class ExchangeTimer {
 public:
  ExchangeTimer(const Exchange& shape, const Device& device, const Stack& stack)
      : shape_(shape),
        device_(device),
        hardware_(device.hardware),
        stack_(stack),
        link_(device.profile.link),
        leg_(shape.leg == Leg::dispatch ? link_.dispatch : link_.combine),
        group_{CollectiveKind::all_to_all, {}, shape.devices, 1, shape.world},
        nodes_(spread_of(group_, device).nodes),
        tokens_(as_double(shape.tokens)) {
    // FP8 has an FP32 scale for every 128 values.
    constexpr Bytes kScaleShare{4.0 / 128};
    copy_ = (element_size(shape.dtype) + (shape.dtype == DType::fp8 ? kScaleShare : Bytes{})) *
            as_double(shape.hidden);
  }

  Communication all_to_all() const {
    Collective collective = group_;
    collective.bytes =
        element_size(shape_.dtype) * product(shape_.tokens, shape_.top_k, shape_.hidden) * shape_.imbalance;
    Communication time = time_collective(collective, device_, stack_);
    time.cores = hardware_.core.sequential ? 0 : stack_.collectives.cores;
    // Tokens are put in order of expert first, or their results are summed afterwards.
    time.latency += (collective.bytes + own_bytes()) / memory_rate();
    return time;
  }

  // A group of warps serves each expert. The receiver then packs or sums what has come, in a pass of its own.
  Communication low_latency() const {
    const Bytes copies = copy_ * (tokens_ * as_double(shape_.top_k) * shape_.imbalance);
    Communication time = over_links("low_latency", Pattern::direct, copies, leg_.share);
    time.memory_reads = copies + (sends() ? own_bytes() : copies);
    time.memory_writes = copies + (sends() ? copies : own_bytes());
    const double groups = std::ceil(as_double(shape_.experts) / as_double(hardware_.cores));
    const Seconds working = (leg_.group_latency + copy_ / core_rate()) * groups +
                            (copies + own_bytes() + (sends() ? copies : Bytes{})) / memory_rate();
    time.latency += leg_.latency + working + (nodes_ > 1 ? leg_.network_latency : Seconds{});
    // It gives its cores back while the data is under way.
    time.cores = to_count(as_double(hardware_.cores) * (working / (time.latency + time.transfer)));
    return time;
  }

  // Its few cores handle every copy, so they can be slower than the links.
  Communication bulk() const {
    const double to_devices = places_chosen(shape_, shape_.devices);
    const double to_nodes = nodes_ > 1 ? places_chosen(shape_, nodes_) : 0;
    const double busiest = std::min(shape_.imbalance, as_double(shape_.devices) / to_devices);
    const Bytes copies = copy_ * (tokens_ * to_devices * busiest);
    const double in_node = as_double(shape_.devices) / as_double(nodes_);
    Communication time =
        nodes_ > 1 ? over_links("bulk", Pattern::by_rail, copy_ * (tokens_ * to_nodes), leg_.bulk_share)
                   : over_links("bulk", Pattern::direct, copies, leg_.bulk_share);
    time.cores = std::min(hardware_.cores,
                          shape_.comm_cores > 0 ? shape_.comm_cores : stack_.collectives.exchange_cores);
    const Seconds each_copy = leg_.copy / hardware_.clock + copy_ / core_rate();
    const Seconds each_token =
        leg_.token / hardware_.clock + each_copy * (to_devices * busiest + leg_.forwarding * to_nodes);
    time.transfer = std::max(time.transfer, each_token * (tokens_ / as_double(time.cores)));
    if (nodes_ > 1) {
      const Bytes forwarded = copies * (1 - 1 / in_node);
      time.sent += forwarded;
      time.transfer = std::max(time.transfer,
                               forwarded / (device_bandwidth(device_.system, hardware_) * leg_.bulk_share));
    }
    time.memory_reads = sends() ? own_bytes() : copies;
    time.memory_writes = sends() ? copies : own_bytes();
    time.transfer = std::max(time.transfer, (time.memory_reads + time.memory_writes) / memory_rate());
    time.latency += leg_.bulk_latency + each_token;
    return time;
  }

 private:
  bool sends() const { return shape_.leg == Leg::dispatch; }
  Bytes own_bytes() const {
    return element_size(activation_type(shape_.dtype)) * product(shape_.tokens, shape_.hidden);
  }
  Bandwidth core_rate() const { return hardware_.core.port * hardware_.clock * leg_.copy_share; }
  Bandwidth memory_rate() const {
    return hardware_.main_memory().bandwidth(hardware_.clock) * device_.profile.memory_sustained;
  }

  // `bytes` include those that stay on the device, or in its node.
  Communication over_links(std::string_view name, Pattern pattern, Bytes bytes, double node_share) const {
    constexpr double kFlights = 3;  // the data, its count, and the answer
    const auto lowered = lower_collective(group_, pattern, device_);
    const EnumArray<Medium, double> shares{{node_share, link_.network_share}};
    Communication time{.algorithm = name,
                       .latency = lowered->flight * kFlights,
                       .transfer = sim::drain_time(lowered->flows, shares) * bytes.value,
                       .sent = bytes * lowered->sent};
    note_links(time, *lowered, bytes, shares);
    return time;
  }

  const Exchange& shape_;
  const Device& device_;
  const Hardware& hardware_;
  const Stack& stack_;
  const LinkProfile& link_;
  const ExchangeProfile& leg_;
  Collective group_;
  Count nodes_;
  double tokens_;
  Bytes copy_;  // of one token
};

}  // namespace

// A place is missed if each of the token's experts, drawn without replacement, lies elsewhere.
double places_chosen(const Exchange& shape, Count places) {
  const double reach = as_double(shape.top_groups) / as_double(shape.groups);
  const double open = std::max(as_double(places) * reach, as_double(std::min(places, shape.top_groups)));
  const double pool = as_double(shape.experts) * reach;
  double missed = 1;
  for (Count drawn = 0; drawn < shape.top_k && missed > 0; ++drawn)
    missed *= std::max(0.0, 1 - pool / open / std::max(1.0, pool - as_double(drawn)));
  return open * (1 - missed);
}

Communication time_exchange(const Exchange& shape, const Device& device, const Stack& stack) {
  require_devices(device.system, shape.world);
  const ExchangeTimer timer(shape, device, stack);
  const Fabric fabric = device.system.node.fabric;
  const bool possible = !device.hardware.core.sequential && fabric != Fabric::torus && fabric != Fabric::pcie;
  if (shape.form == ExchangeForm::all_to_all ||
      (shape.form == ExchangeForm::automatic && !(possible && stack.collectives.own_exchange)))
    return timer.all_to_all();
  if (!possible)
    throw InputError("exchange: {} needs GPUs that write each other's memory; all_to_all would work",
                     name_of(shape.form));
  if (shape.form == ExchangeForm::low_latency) return timer.low_latency();
  Communication bulk = timer.bulk();
  if (shape.form == ExchangeForm::bulk || shape.tokens > stack.collectives.low_latency_tokens) return bulk;
  const Communication direct = timer.low_latency();
  return shape.decoding || direct.latency + direct.transfer <= bulk.latency + bulk.transfer ? direct : bulk;
}

}  // namespace tilesim
