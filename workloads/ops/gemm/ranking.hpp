// A GEMM's mappings in the order of their closed forms.
#pragma once

#include <bit>

#include "hw_models/kernel/trials.hpp"
#include "support/arena.hpp"
#include "support/min_heap.hpp"
#include "workloads/ops/gemm/gemm_menu.hpp"
#include "workloads/ops/gemm/time_floor.hpp"

namespace tilesim {

// A best-first search. Each tile and mapping waits under a floor, and is looked at more closely only when
// nothing else could still be faster. Of several hundred mappings, about a dozen are ever declared.
class Ranking {
 public:
  Ranking(const GemmKernel& gemm, const Mapping& pins, const Residency& residency, const Device& device);

  // The fastest that is left, if it takes at most `limit` and is not far behind the first.
  std::optional<Timed> next(Seconds limit = kNever);

 private:
  // What an entry's time is.
  enum class Known : std::uint8_t { tile, splits, roofline, floor, estimate };
  struct Entry {
    Seconds time;
    std::uint32_t index = 0;  // of a tile or an offer
    GemmMenu::Schedule schedule = 0;
    Known known = Known::tile;
    std::uint8_t resident = 0;  // where fewer than fit

    // Positive doubles are ordered as their bits are. Ties go to the entry that was made first.
    friend bool earlier(const Entry& a, const Entry& b) {
      const auto age = [](const Entry& entry) { return std::uint64_t{entry.index} << 16 | entry.schedule; };
      return std::bit_cast<std::int64_t>(a.time.value) <
             std::bit_cast<std::int64_t>(b.time.value) + static_cast<std::int64_t>(age(a) < age(b));
    }
  };

  Seconds horizon() const;
  Mapping mapping_of(const Entry& entry) const;
  Outline outline_of(const Entry& entry) const { return menu_.outline(offers_[entry.index], entry.schedule); }
  void enter(Entry entry, Known known, Seconds time);
  void enter_tiles();
  void open_tile(std::size_t tile);
  void open_splits(const Entry& entry);
  void estimate(Entry entry);

  const GemmKernel& gemm_;
  const Residency& residency_;
  const Device& device_;
  GemmMenu menu_;
  TimeFloor floor_;
  Arena<32768> arena_;
  GemmMenu::Offers offers_;
  MinHeap<Entry> heap_;
  Seconds best_ = kNever;
};

}  // namespace tilesim
