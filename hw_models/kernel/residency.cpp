#include "hw_models/kernel/residency.hpp"

#include <algorithm>

namespace tilesim {

Residency::Residency(const Device& device, const PerSharedLevel<Pinned>& pinned)
    : caches_(device.hardware.caches()),
      copies_(device.profile.cache_copies),
      grouped_(device.hardware.groups() > 1) {
  for (std::size_t level = 0; level < caches_; ++level) {
    const Bytes free =
        std::max(device.hardware.shared_levels()[level].capacity - pinned[level].bytes, Bytes{1});
    const Bytes usable = free * device.profile.cache_usable;
    absorbed_[level] = pinned[level].absorbed;
    fades_[level] = {usable * (1 - device.profile.cache_spread), usable * (1 + device.profile.cache_spread)};
  }
}

double Residency::Fade::miss_share(Bytes nearest, Bytes furthest) const {
  const double from = (nearest - start) / (end - start);
  const double to = (furthest - start) / (end - start);
  if (to <= 0 || from >= 1 || to - from < 1e-6) return std::clamp(from, 0.0, 1.0);
  const auto integral = [](double x) { return x <= 0 ? 0 : x < 1 ? x * x / 2 : x - 0.5; };
  return (integral(to) - integral(from)) / (to - from);
}

// Only the first cache of the whole device is partitioned. One behind it holds each line once.
double Residency::copies(std::size_t level, double shared, double group_copies) const {
  const std::size_t partitioned = grouped_ ? 1 : 0;
  if (level < partitioned) return group_copies;
  return level == partitioned ? 1 + (copies_ - 1) * shared : 1;
}

Residency::Fade Residency::fade(std::size_t level, double shared, double group_copies) const {
  const double room = copies(level, shared, group_copies);
  return {fades_[level].start / room, fades_[level].end / room};
}

const TensorLocation* Residency::location(TensorId tensor) const {
  const auto found = std::ranges::find(placed_, std::min(tensor, kFirstTemporary), &TensorLocation::tensor);
  return found == placed_.end() ? nullptr : &*found;
}

std::optional<Residency::Earlier> Residency::earlier(TensorId tensor, std::size_t level) const {
  const auto entry = std::ranges::find(entries_, tensor, [](const Entry& e) { return e.touch.tensor; });
  if (entry == entries_.end()) return std::nullopt;
  return Earlier{entry->touch, entry->age - entry->since * absorbed_[level]};
}

Reach Residency::reach(Bytes nearest, Bytes furthest, double shared, double group_copies) const {
  return reach_past({}, nearest, furthest, shared, group_copies);
}

Reach Residency::reach_past(Bytes since, Bytes nearest, Bytes furthest, double shared,
                            double group_copies) const {
  Reach shares{1};
  for (std::size_t level = 0; level < caches_; ++level) {
    const double room = copies(level, shared, group_copies);
    const Bytes absorbed = since * absorbed_[level];
    shares[level + 1] = std::min(
        shares[level], fades_[level].miss_share((nearest - absorbed) * room, (furthest - absorbed) * room));
  }
  return shares;
}

Reach Residency::reach(const Touch& first_pass, double shared) const {
  Reach shares{};
  std::fill_n(shares.begin(), caches_ + 1, 1.0);
  const auto entry =
      std::ranges::find(entries_, first_pass.tensor, [](const Entry& e) { return e.touch.tensor; });
  if (entry == entries_.end()) return shares;

  // Both passes run front to back: the first byte waited out the rest of that pass, the last waits out this
  // one.
  const auto [nearest, furthest] = std::minmax(entry->touch.span, first_pass.span);
  const Reach again = reach_past(entry->since, entry->age + nearest, entry->age + furthest, shared, 1);
  const double seen = std::min(1.0, entry->touch.bytes / first_pass.bytes);
  for (std::size_t level = 1; level <= caches_; ++level) shares[level] = 1 - seen * (1 - again[level]);
  return shares;
}

void Residency::age(Bytes touched) {
  const Bytes gone = std::ranges::max(fades_, {}, &Fade::end).end;
  const double absorbed = std::ranges::max(absorbed_);
  for (Entry& entry : entries_) entry.age += touched;
  std::erase_if(entries_, [&](const Entry& entry) { return entry.age - entry.since * absorbed >= gone; });
}

void Residency::record(const Touch& last_pass, Bytes since) {
  const auto entry =
      std::ranges::find(entries_, last_pass.tensor, [](const Entry& e) { return e.touch.tensor; });
  if (entry == entries_.end()) {
    entries_.push_back({last_pass, since, since});
  } else if (last_pass.bytes >=
             entry->touch.bytes) {  // appending a token leaves the rest of a KV cache as it was
    *entry = {last_pass, since, since};
  }
}

}  // namespace tilesim
