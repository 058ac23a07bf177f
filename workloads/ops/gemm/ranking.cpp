#include "workloads/ops/gemm/ranking.hpp"

#include "hw_models/kernel/trials.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kUsualOffers = 96;

}  // namespace

Ranking::Ranking(const GemmKernel& gemm, const Mapping& pins, const Residency& residency,
                 const Device& device)
    : gemm_(gemm),
      residency_(residency),
      device_(device),
      menu_(gemm, pins),
      floor_(gemm, residency, device),
      offers_(&arena_),
      heap_(4 * kUsualOffers, &arena_) {
  offers_.reserve(kUsualOffers);
  enter_tiles();
}

[[gnu::flatten]] void Ranking::enter_tiles() {
  for (std::uint32_t index = 0; index < menu_.tiles(); ++index)
    heap_.push({floor_.of(menu_.tile(index)), index});
}

std::optional<Timed> Ranking::next(Seconds limit) {
  while (!heap_.empty() && heap_.top().time <= std::min(limit, horizon())) {
    const Entry entry = heap_.pop();
    switch (entry.known) {
      case Known::tile:
        open_tile(entry.index);
        break;
      case Known::splits:
        open_splits(entry);
        break;
      case Known::roofline:
        enter(entry, Known::floor, floor_.pipelined(outline_of(entry), horizon()));
        break;
      case Known::floor:
        estimate(entry);
        break;
      case Known::estimate:
        return Timed{entry.time, mapping_of(entry)};
    }
  }
  return std::nullopt;
}

Seconds Ranking::horizon() const {
  constexpr double kClose = 1.08;
  return best_ * kClose;
}

Mapping Ranking::mapping_of(const Entry& entry) const {
  Mapping mapping = menu_.mapping(offers_[entry.index], entry.schedule);
  if (entry.resident > 0) mapping.resident = entry.resident;
  return mapping;
}

void Ranking::enter(Entry entry, Known known, Seconds time) {
  if (time > horizon()) return;
  if (known == Known::estimate) best_ = std::min(best_, time);
  entry.known = known;
  entry.time = time;
  heap_.push(entry);
}

void Ranking::open_tile(std::size_t tile) {
  auto index = static_cast<std::uint32_t>(offers_.size());
  menu_.offer(tile, offers_);
  for (; index < offers_.size(); ++index) {
    const GemmMenu::Offer& offer = offers_[index];
    const TimeFloor::Roofline roofline = floor_.roofline(offer.outline);
    if (menu_.has_split(offer, 1)) enter({.index = index, .schedule = 1}, Known::roofline, roofline.whole);
    if (offer.streams)
      enter({.index = index, .schedule = GemmMenu::kStreamK}, Known::roofline, roofline.even);
    if (const Count least = menu_.least_split(offer))
      enter({.index = index}, Known::splits, roofline.even + floor_.of(gemm_.reduction(least)));
  }
}

void Ranking::open_splits(const Entry& entry) {
  const GemmMenu::Offer& offer = offers_[entry.index];
  const Seconds even = entry.time - floor_.of(gemm_.reduction(menu_.least_split(offer)));
  menu_.for_schedules(offer, [&](GemmMenu::Schedule split) {
    if (split == 1 || split == GemmMenu::kStreamK) return;
    enter({.index = entry.index, .schedule = split}, Known::roofline,
          even + floor_.of(gemm_.reduction(split)));
  });
}

void Ranking::estimate(Entry entry) {
  const Kernels kernels = gemm_.declare(mapping_of(entry));
  const Trial trial(kernels, residency_, device_);
  const Seconds time = trial.estimate(horizon());
  enter(entry, Known::estimate, time);
  if (offers_[entry.index].outline.resident == 1) return;
  Outline outline = outline_of(entry);
  const auto time_with = [&](Count resident, Seconds limit) {
    outline.resident = resident;
    if (floor_.pipelined(outline, limit) >= limit) return kNever;
    entry.resident = static_cast<std::uint8_t>(resident);
    return Trial(gemm_.declare(mapping_of(entry)), residency_, device_).estimate(limit);
  };
  const auto [fewer, resident] =
      fewer_resident(kernels.front(), trial.first().slots(), std::min(time, horizon()), time_with);
  entry.resident = static_cast<std::uint8_t>(resident);
  if (resident > 0) enter(entry, Known::estimate, fewer);
}

}  // namespace tilesim
