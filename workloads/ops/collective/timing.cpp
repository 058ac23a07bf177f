#include "workloads/ops/collective/timing.hpp"

#include <algorithm>

#include "workloads/ops/collective/choice.hpp"

namespace tilesim {
namespace {

// Without flags, a step is the data, the fence's answer, and then the signal.
constexpr double kFencedFlights = 3;

class Timer {
 public:
  Timer(const Collective& collective, const Device& device, const CollectiveLibrary& library)
      : collective_(collective),
        device_(device),
        library_(library),
        link_(device.profile.link),
        fabric_(device.system.node.fabric == Fabric::pcie ? link_.pcie : link_.direct),
        part_(collective.bytes / as_double(collective.devices)) {}

  Communication time(Candidate candidate) const {
    switch (candidate.method) {
      case Method::ring:
        return ring(candidate.protocol);
      case Method::tree:
        return tree(candidate.protocol);
      case Method::pat:
        return pat();
      case Method::in_switch:
        return in_switch();
      case Method::one_shot:
        return own_kernel("one_shot", as_double(collective_.devices), 3, library_.own_latency);
      case Method::two_shot:
        return own_kernel("two_shot", 2, 4, library_.own_latency + library_.own_second_pass);
      case Method::point_to_point:
        return point_to_point();
      case Method::torus:
        return torus();
    }
    throw std::logic_error("unknown method");
  }

 private:
  bool is(CollectiveKind kind) const { return collective_.kind == kind; }

  auto lower(Pattern pattern) const { return lower_collective(collective_, pattern, device_); }

  // The flows alone, with `times` the pattern's bytes. The buffers also have to pass through main memory.
  Communication flows(std::string_view name, const LoweredCollective& lowered, double node_share,
                      double network_share, double times = 1) const {
    const EnumArray<Medium, double> shares{{node_share, network_share * link_.network_share}};
    Communication time{.algorithm = name,
                       .sent = collective_.bytes * lowered.sent * times,
                       .memory_reads = is(CollectiveKind::all_gather) ? part_ : collective_.bytes,
                       .memory_writes = is(CollectiveKind::reduce_scatter) ? part_ : collective_.bytes};
    note_links(time, lowered, collective_.bytes * times, shares);
    // What a torus forwards, or the sampling of a large group, changes nothing of what a device has to send.
    if (is(CollectiveKind::all_to_all)) time.sent = collective_.bytes - part_;
    const Hardware& hardware = device_.hardware;
    const Bandwidth memory = hardware.main_memory().bandwidth(hardware.clock) *
                             (hardware.main_memory().on_chip() ? device_.profile.cache_sustained
                                                               : device_.profile.memory_sustained);
    time.transfer = std::max(sim::drain_time(lowered.flows, shares) * (collective_.bytes.value * times),
                             (time.memory_reads + time.memory_writes) / memory);
    return time;
  }

  // Until a window of bytes is under way, the stages of the pipeline take turns.
  void add_fill(Communication& time, Bytes window) const {
    time.latency += time.transfer * link_.fill * std::min(1.0, window / time.sent);
  }

  // Across nodes the library has fewer channels, each of which is one core.
  void add_network(Communication& time, const LoweredCollective& lowered) const {
    const Hardware& hardware = device_.hardware;
    if (lowered.network_steps == 0) return;
    time.latency += link_.cluster.proxy_step * as_double(lowered.network_steps);
    if (library_.cores == 0) return;
    time.transfer =
        std::max(time.transfer, time.sent / (hardware.core.port * hardware.clock *
                                             (link_.cluster.core_share * as_double(library_.cores))));
  }

  void add_own_part(Communication& time, double speed) const {
    time.transfer += part_ / (device_bandwidth(device_.system, device_.hardware) * speed);
  }

  Communication stepped(std::string_view name, Pattern pattern, Protocol protocol, double share,
                        Bytes step_bytes) const {
    const auto lowered = lower(pattern);
    const double steps = as_double(lowered->steps);
    const EnumArray<Protocol, double> polling{{fabric_.ll_share, link_.ll128_share, 1}};
    share *= kPayload[protocol];
    Communication time = flows(name, *lowered, share * fabric_.sustained * polling[protocol], share);
    time.latency = link_.kernel_latency;
    add_network(time, *lowered);
    if (protocol == Protocol::simple) {
      time.latency += lowered->flight * kFencedFlights + fabric_.simple_step * steps;
      add_fill(time, fabric_.window);
    } else {
      const Seconds step = protocol == Protocol::ll ? fabric_.ll_step : link_.ll128_step;
      time.latency +=
          lowered->flight + (step + link_.flag_pass * std::min(1.0, step_bytes / link_.flag_window)) * steps;
    }
    return time;
  }

  Communication ring(Protocol protocol) const {
    constexpr EnumArray<Protocol, std::string_view> kNames{{"ring_ll", "ring_ll128", "ring_simple"}};
    Communication time = stepped(kNames[protocol], Pattern::ring, protocol, 1, part_);
    add_own_part(time, fabric_.copy_speed * kPayload[protocol]);
    return time;
  }

  Communication tree(Protocol protocol) const {
    constexpr EnumArray<Protocol, std::string_view> kNames{{"tree_ll", "tree_ll128", "tree_simple"}};
    return stepped(kNames[protocol], Pattern::tree, protocol, tree_share(), collective_.bytes);
  }

  double tree_share() const { return std::min(1.0, library_.tree_share * link_.cluster.tree_share); }

  // Parallel aggregated trees, at the share of a ring's rate that NCCL states.
  Communication pat() const {
    constexpr double kShare = 0.75;
    return stepped("pat", Pattern::doubling, Protocol::simple, kShare, part_);
  }

  Communication in_switch() const {
    const auto lowered = lower(Pattern::in_switch);
    Communication time = flows("in_switch", *lowered, link_.switch_share, tree_share());
    const Count in_node = spread_of(collective_, device_).in_node;
    time.latency = link_.kernel_latency + link_.switch_latency + lowered->flight * kFencedFlights +
                   link_.cluster.switch_peer * as_double(in_node) +
                   (fabric_.simple_step + link_.cluster.proxy_step) * as_double(lowered->network_steps);
    add_fill(time, link_.switch_window);
    return time;
  }

  // One-shot reads every peer's whole buffer between two barriers. Two-shot reads its own part of each after
  // the first barrier, and the peers' sums after the second.
  Communication own_kernel(std::string_view name, double parts, double steps, Seconds latency) const {
    const auto lowered = lower(Pattern::direct);
    Communication time = flows(name, *lowered, fabric_.sustained * library_.own_share, 1, parts);
    // Their few blocks wait a round trip for each load, so a device with few peers cannot fill its links.
    const double trips = part_ * parts / library_.own_window;
    time.transfer = std::max(time.transfer, lowered->flight * 2 * trips);
    time.latency = latency + (lowered->flight + fabric_.ll_step) * steps;
    time.takes_norm = true;
    return time;
  }

  Communication point_to_point() const {
    const bool send = is(CollectiveKind::send);
    const auto lowered = lower(send ? Pattern::chain : Pattern::direct);
    const bool flagged = !send && lowered->network_steps == 0 && part_ <= library_.send_ll_limit &&
                         library_.protocols[Protocol::ll] && device_.system.node.fabric != Fabric::pcie;
    Communication time =
        flows("point_to_point", *lowered, flagged ? link_.cluster.send_ll_share : fabric_.send_share,
              link_.cluster.send_share);
    // Each of its cores serves one peer at a time.
    const Count rounds = send ? 1 : ceil_div(collective_.devices - 1, std::max<Count>(1, library_.cores));
    time.latency = link_.kernel_latency + fabric_.send_latency +
                   lowered->flight * (flagged ? 1 : kFencedFlights) +
                   link_.cluster.round_latency * as_double(rounds - 1) +
                   link_.cluster.proxy_step * as_double(lowered->network_steps);
    if (!flagged) add_fill(time, fabric_.window);
    if (!send) add_own_part(time, fabric_.send_copy_speed);
    return time;
  }

  // DMA engines forward the data as it comes, so there are no flags, fences or copies.
  Communication torus() const {
    const bool send = is(CollectiveKind::send);
    const auto lowered = lower(send ? Pattern::chain : Pattern::torus);
    const bool rings = !send && !is(CollectiveKind::all_to_all);
    Communication time = flows(rings ? "torus_rings" : "point_to_point", *lowered, link_.torus_share, 1);
    time.latency = lowered->flight;
    return time;
  }

  const Collective& collective_;
  const Device& device_;
  const CollectiveLibrary& library_;
  const LinkProfile& link_;
  const FabricProfile& fabric_;
  Bytes part_;  // one device's share of the buffer
};

}  // namespace

Communication time_collective(const Collective& collective, const Device& device, const Stack& stack) {
  if (collective.devices < 1 || collective.stride < 1 || collective.world < 1 ||
      collective.world % (collective.devices * collective.stride) != 0) {
    throw InputError("{}: {} devices do not fall into groups of {} that lie {} apart",
                     name_of(collective.kind), collective.world, collective.devices, collective.stride);
  }
  require_devices(device.system, collective.world);
  if (collective.devices == 1 || !collective.bytes) return {.algorithm = "none"};

  const Timer timer(collective, device, stack.collectives);
  std::vector<Communication> times;
  for (const Candidate candidate : candidates_for(collective, device, stack.collectives))
    times.push_back(timer.time(candidate));
  return std::ranges::min(times, {}, [](const Communication& time) { return time.latency + time.transfer; });
}

}  // namespace tilesim
