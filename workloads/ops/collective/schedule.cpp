#include "workloads/ops/collective/schedule.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

namespace tilesim {
namespace {

using Devices = std::vector<Count>;

// The entry so many places on, going round.
template <class List>
const auto& round_at(const List& list, Count index) {
  const Count size = std::ssize(list);
  return list[static_cast<std::size_t>((index % size + size) % size)];
}

// In the binary tree over 0 to `size` - 1 in which odd numbers are leaves and neighbours stay near each
// other.
Count tree_parent(Count index, Count size) {
  const Count bit = index & -index;
  const Count above = (index ^ bit) | (bit << 1);
  return above < size ? above : index ^ bit;
}

// The places that a group has on one axis of a torus.
struct Line {
  TorusAxis axis;
  Devices positions;

  Count span() const { return positions.back() - positions.front(); }
  bool closes() const { return axis.wraps && 2 * span() >= axis.length; }
  Count farthest() const { return closes() ? axis.length / 2 : span(); }
  // Groups that interleave on an axis share its links, and an open ring comes back over its own.
  double rate() const { return (closes() ? 2 : 1) * as_double(positions.size() - 1) / as_double(span()); }
  Count peer(Count device, Count places) const {
    const Count position = axis.position(device);
    const Count index = std::ranges::find(positions, position) - positions.begin();
    return device + (round_at(positions, index + places) - position) * axis.stride;
  }
};

// Empty unless the devices form a grid.
std::vector<Line> lines_of(const Devices& devices, const SystemLayout& layout) {
  std::vector<Line> lines;
  std::size_t points = 1;
  for (const TorusAxis& axis : layout.axes()) {
    std::set<Count> positions;
    for (const Count device : devices) positions.insert(axis.position(device));
    points *= positions.size();
    if (positions.size() > 1) lines.push_back({axis, {positions.begin(), positions.end()}});
  }
  return points == devices.size() ? lines : std::vector<Line>{};
}

class Scheduler {
 public:
  Scheduler(Schedule& schedule, CollectiveKind kind, const Group& group, const SystemLayout& layout)
      : schedule_(schedule),
        group_(group),
        layout_(layout),
        passes_(kind == CollectiveKind::all_reduce ? 2 : 1) {
    for (const Devices& node : group) {
      all_.insert(all_.end(), node.begin(), node.end());
      rails_ = std::min(rails_, std::ssize(node));
      widest_ = std::max(widest_, std::ssize(node));
    }
  }

  // There is a ring for each rail, and each leaves a node through another device's NIC.
  void ring() {
    const double bytes = ring_bytes(std::ssize(all_));
    for (Count index = 0; index < nodes(); ++index) {
      const Devices& node = round_at(group_, index);
      for (Count place = 0; place < std::ssize(node); ++place) {
        const double leaving = nodes() > 1 && place < rails_ ? 1 / as_double(rails_) : 0;
        send(round_at(node, place), round_at(round_at(group_, index + 1), place), bytes * leaving);
        pass_on(node, place, 1, bytes * (1 - leaving));
      }
    }
    wait(passes_ * (std::ssize(all_) - nodes()), passes_ * (nodes() - 1));
  }

  // Up and down a chain in each node, with a chain for each rail, and a double binary tree between nodes.
  void tree() {
    for (const Devices& node : group_) {
      for (Count place = 0; place < std::ssize(node); ++place) {
        for (const Count way : {1, -1}) pass_on(node, place, way, 1 - 1 / as_double(node.size()));
      }
    }
    wait(2 * (widest_ - 1), tree_between_nodes());
  }

  // Each step reaches twice as far as the last, with all that has been gathered so far.
  void doubling() {
    const Count size = std::ssize(all_);
    for (Count reach = 1; reach < size; reach *= 2) {
      for (Count index = 0; index < size; ++index)
        send(round_at(all_, index), round_at(all_, index + reach),
             as_double(std::min(reach, size - reach)) / as_double(size));
    }
    wait(0, static_cast<Count>(std::bit_width(all_.size() - 1)));
  }

  void by_rail() {
    for (Count index = 0; index < nodes(); ++index) {
      const Devices& node = round_at(group_, index);
      for (Count shift = 1; shift < nodes(); ++shift) {
        for (Count place = 0; place < std::ssize(node); ++place)
          send(round_at(node, place), round_at(round_at(group_, index + shift), place),
               1 / as_double(nodes()));
      }
    }
    wait(0, 1);
  }

  // The switch reads every buffer and hands each device the sum of one part, which it then multicasts.
  void in_switch() {
    for (const Devices& node : group_) {
      for (const Count device : node) {
        send(device, kSwitch, 1 + 1 / as_double(node.size()));
        send(kSwitch, device, 1 + 1 / as_double(node.size()));
      }
    }
    wait(2, tree_between_nodes());
  }

  // In a very large group, peers at about the same distance are sampled, and one stands for the others.
  void direct() {
    constexpr Count kLargestUnsampled = 512;
    const Count size = std::ssize(all_);
    for (Count shift = 1, width = 1; shift < size; shift += width) {
      if (size > kLargestUnsampled) width = 1 + std::min(shift, size - shift - 1) / 3;
      for (Count index = 0; index < size; ++index)
        send(round_at(all_, index), round_at(all_, index + shift + width / 2), 1 / as_double(size), width);
    }
    wait_once();
  }

  void chain() {
    for (std::size_t index = 1; index < all_.size(); ++index) send(all_[index - 1], all_[index], 1);
    wait_once();
  }

  // Each part of the buffer takes the axes in another order, so that all of them are busy throughout.
  void torus() {
    for (Count index = 0; index < nodes(); ++index) {
      const Devices& node = round_at(group_, index);
      two_way_rings(node);
      for (Count place = 0; place < std::ssize(node); ++place) {
        send(round_at(node, place), round_at(round_at(group_, index + 1), place),
             ring_bytes(nodes()) / as_double(node.size()));
      }
    }
    wait(0, passes_ * (nodes() - 1));
  }

  // Routes go one axis after another, which loads the links as an all-to-all on each axis would.
  void torus_all_to_all() {
    const std::vector<Line> lines = nodes() == 1 ? lines_of(all_, layout_) : std::vector<Line>{};
    if (lines.empty()) return direct();
    Count hops = 0;
    for (const Line& line : lines) {
      for (Count places = 1; places < std::ssize(line.positions); ++places) {
        for (const Count device : all_)
          send(device, line.peer(device, places), 1 / as_double(line.positions.size()));
      }
      hops += line.farthest();
    }
    wait(hops, 0);
  }

 private:
  Count nodes() const { return std::ssize(group_); }
  double ring_bytes(Count size) const { return product(passes_, size - 1) / as_double(size); }

  void send(Count from, Count to, double bytes, Count copies = 1) {
    if (bytes > 0) schedule_.transfers.push_back({from, to, Bytes{bytes}, copies});
  }

  void wait(Count in_nodes, Count on_network) {
    schedule_.steps[Medium::node] = std::max(schedule_.steps[Medium::node], in_nodes);
    schedule_.steps[Medium::network] = std::max(schedule_.steps[Medium::network], on_network);
  }

  // For transfers that do not wait for each other. Only a torus has several hops within a node.
  void wait_once() {
    if (nodes() > 1) return wait(0, 1);
    Count hops = 0;
    for (const TorusAxis& axis : layout_.axes()) {
      const Count apart = std::abs(axis.position(all_[1]) - axis.position(all_[0]));
      hops += axis.wraps ? std::min(apart, axis.length - apart) : apart;
    }
    wait(std::max<Count>(hops, 1), 0);
  }

  // To a neighbour in the node. On a mesh, rings in different orders give every peer's link an equal part.
  void pass_on(const Devices& node, Count place, Count way, double bytes) {
    const Count peers = layout_.fabric() == Fabric::mesh ? std::ssize(node) - 1 : 1;
    for (Count peer = 1; peer <= peers; ++peer)
      send(round_at(node, place), round_at(node, place + way * peer), bytes / as_double(peers));
  }

  // Two trees carry half of the buffer each, and the leaves of one are the inner nodes of the other. Returns
  // the steps up and down.
  Count tree_between_nodes() {
    const auto second = [&](Count index) { return nodes() % 2 == 0 ? nodes() - 1 - index : index + 1; };
    const auto join_nodes = [&](Count a, Count b) {
      for (Count rail = 0; rail < rails_; ++rail) {
        const Count one = round_at(round_at(group_, a), rail);
        const Count other = round_at(round_at(group_, b), rail);
        send(one, other, 0.5 / as_double(rails_));
        send(other, one, 0.5 / as_double(rails_));
      }
    };
    for (Count child = 1; child < nodes(); ++child) {
      join_nodes(child, tree_parent(child, nodes()));
      join_nodes(second(child), second(tree_parent(child, nodes())));
    }
    return 2 * static_cast<Count>(std::bit_width(group_.size() - 1));
  }

  void two_way_rings(const Devices& node) {
    const double bytes = ring_bytes(std::ssize(node));
    const std::vector<Line> lines = lines_of(node, layout_);
    if (lines.empty()) {
      for (Count place = 0; place < std::ssize(node); ++place) {
        for (const Count way : {1, -1}) pass_on(node, place, way, bytes / 2);
      }
      return wait(passes_ * (std::ssize(node) - 1), 0);
    }
    double rate = 0;
    Count hops = 0;
    for (const Line& line : lines) {
      rate += line.rate();
      hops += line.farthest();
    }
    for (const Line& line : lines) {
      for (const Count device : node) {
        for (const Count way : {1, -1}) send(device, line.peer(device, way), bytes / 2 * line.rate() / rate);
      }
    }
    wait(passes_ * hops, 0);
  }

  Schedule& schedule_;
  const Group& group_;
  const SystemLayout& layout_;
  Count passes_;  // an all-reduce is a reduce-scatter and an all-gather
  Devices all_;
  Count rails_ = std::numeric_limits<Count>::max();  // the fewest devices that the group has in a node
  Count widest_ = 0;                                 // and the most
};

}  // namespace

void add_group(Schedule& schedule, Pattern pattern, CollectiveKind kind, const Group& group,
               const SystemLayout& layout) {
  Scheduler scheduler(schedule, kind, group, layout);
  switch (pattern) {
    case Pattern::ring:
      return scheduler.ring();
    case Pattern::tree:
      return scheduler.tree();
    case Pattern::doubling:
      return scheduler.doubling();
    case Pattern::by_rail:
      return scheduler.by_rail();
    case Pattern::in_switch:
      return scheduler.in_switch();
    case Pattern::direct:
      return scheduler.direct();
    case Pattern::chain:
      return scheduler.chain();
    case Pattern::torus:
      return kind == CollectiveKind::all_to_all ? scheduler.torus_all_to_all() : scheduler.torus();
  }
}

}  // namespace tilesim
