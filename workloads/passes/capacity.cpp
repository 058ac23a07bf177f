#include "workloads/passes/capacity.hpp"

#include <algorithm>

namespace tilesim {

Shares shares_of(const std::vector<Home>& homes, const Hardware& hardware) {
  check_shares(homes);
  Shares shares{};
  for (const Home& home : homes) {
    const auto level = std::ranges::find(hardware.levels, home.level, &MemoryLevel::name);
    if (level == hardware.levels.end()) {
      std::vector<std::string> known;
      for (const MemoryLevel& other : hardware.shared_levels()) known.push_back(other.name);
      throw unknown_name("level", home.level, known);
    }
    if (level->scope != Scope::device) {
      throw InputError("'{}' belongs to one {}, and only a level of the whole device can hold a tensor",
                       home.level, level->scope == Scope::core ? "core" : "group of cores");
    }
    const auto index = static_cast<std::size_t>(&*level - hardware.shared_levels().data());
    if (index != hardware.caches()) shares[index] += home.share;
  }
  return shares;
}

EnumArray<Role, Shares> shares_of(const Placement& placement, const Hardware& hardware) {
  EnumArray<Role, Shares> shares{};
  for (const Role role : all_values<Role>()) {
    if (placement.homes[role].empty()) continue;
    if (role == Role::gradients || role == Role::saved)
      throw InputError("place: {} cannot be placed; of a training step's tensors, only the optimizer's can",
                       name_of(role));
    shares[role] = at_place(fmt::format("place: {}", name_of(role)),
                            [&] { return shares_of(placement.homes[role], hardware); });
  }
  return shares;
}

Holdings holdings_of(const MemoryUse& use, const Placement& placement, Bytes reserve,
                     const Hardware& hardware) {
  const std::size_t memory = hardware.caches();
  Holdings held{};
  Bytes prefetchable;
  const auto hold = [&](Role role, Bytes bytes, const Shares& shares) {
    double away = 0;
    for (std::size_t level = 0; level < kMaxSharedLevels; ++level) {
      held[level].roles[role] += bytes * shares[level];
      if (level > memory) away += shares[level];
    }
    held[memory].roles[role] += bytes * std::max(0.0, 1 - away);
    if (role != Role::activations) prefetchable += bytes * away;
  };
  EnumArray<Role, Bytes> rest{
      {use.weights, use.kv_cache, use.activations - use.housed_activations, use.gradients, use.optimizer}};
  for (const Tensor& tensor : use.housed) {
    hold(tensor.role, tensor.bytes, at_place(tensor.name, [&] { return shares_of(tensor.homes, hardware); }));
    if (tensor.role != Role::activations) rest[tensor.role] -= tensor.bytes;
  }
  const EnumArray<Role, Shares> shares = shares_of(placement, hardware);
  for (const Role role : all_values<Role>()) hold(role, std::max(rest[role], Bytes{}), shares[role]);
  held[memory].prefetch = std::min(placement.prefetch, prefetchable);
  held[memory].reserve = reserve;
  return held;
}

}  // namespace tilesim
