#include "serving/paged_cache.hpp"

namespace tilesim::serving {

// A block outlives those after it, so the last one that is there ends the match.
PagedCache::Match PagedCache::match(PrefixId prefix) const {
  if (prefixes_.empty()) return {};
  Match found{.shared = bytes_to(prefix)};
  for (PrefixId id = prefix; id != kNoPrefix && !found.in_use; id = parent_of(id)) {
    const auto block = blocks_.find(id);
    if (block == blocks_.end()) continue;
    const auto page = static_cast<Count>(size_.page);
    found.tokens = std::max(found.tokens, end_of(id) / page * page);
    if (block->second.holders > 0) found.in_use = bytes_to(id);
  }
  return found;
}

void PagedCache::hold(PrefixId prefix) {
  if (prefixes_.empty()) return;
  Bytes added;
  for (PrefixId id = prefix; id != kNoPrefix; id = parent_of(id)) {
    const auto [entry, fresh] = blocks_.try_emplace(id);
    if (entry->second.holders++ > 0) continue;
    added += bytes_of(id);
    if (fresh) continue;
    oldest_first_.erase(entry->second.unused_at);
    unused_ -= bytes_of(id);
  }
  take(added);
}

// The tail is let go before the head, and so is evicted first.
void PagedCache::release(PrefixId prefix, Count computed) {
  if (prefixes_.empty()) return;
  for (PrefixId id = prefix; id != kNoPrefix; id = parent_of(id)) {
    Block& block = blocks_.at(id);
    if (--block.holders > 0) continue;
    used_ -= bytes_of(id);
    if (end_of(id) > computed) {
      blocks_.erase(id);
      continue;
    }
    block.unused_at = oldest_first_.insert(oldest_first_.end(), id);
    unused_ += bytes_of(id);
  }
}

void PagedCache::evict() {
  if (used_ > capacity_) throw std::logic_error("a KV cache was overfilled");
  for (; used_ + unused_ > capacity_; oldest_first_.pop_front()) {
    unused_ -= bytes_of(oldest_first_.front());
    blocks_.erase(oldest_first_.front());
  }
}

}  // namespace tilesim::serving
