// One rank's KV cache: the pages that requests hold, and the prefixes that they share or have left behind.
#pragma once

#include <list>
#include <span>
#include <unordered_map>

#include "serving/cache_size.hpp"
#include "serving/traffic.hpp"

namespace tilesim::serving {

class PagedCache {
 public:
  // It refers to the prefixes. Without any, nothing is shared.
  PagedCache(CacheSize size, Bytes capacity, std::span<const PrefixBlock> prefixes)
      : size_(size), capacity_(capacity), prefixes_(prefixes) {}

  const CacheSize& size() const { return size_; }
  // Prefixes that no request uses count as free, since they give way.
  Bytes free() const { return capacity_ - used_; }
  double used_share() const { return used_ / capacity_; }
  Bytes peak() const { return peak_; }

  // All that was ever taken. Free pages are taken oldest first, so those that are freed now last until it has
  // grown by what is free.
  Bytes allocated() const { return allocated_; }

  // Negative bytes are given back.
  void take(Bytes bytes) {
    used_ += bytes;
    allocated_ += max(bytes, {});
    peak_ = max(peak_, used_);
    if (used_ + unused_ > capacity_) evict();
  }

  struct Match {
    Count tokens = 0;  // that need no prefill
    Bytes shared;      // of the request's bytes, those that its prefix takes
    Bytes in_use;      // of those, what other requests hold already
  };
  Match match(PrefixId prefix) const;

  void hold(PrefixId prefix);
  // Blocks beyond the `computed` tokens have nothing in them, and are not kept.
  void release(PrefixId prefix, Count computed);

 private:
  struct Block {
    Count holders = 0;
    std::list<PrefixId>::iterator unused_at = {};
  };

  PrefixId parent_of(PrefixId block) const { return prefixes_[static_cast<std::size_t>(block)].parent; }
  Count end_of(PrefixId block) const {
    return block == kNoPrefix ? 0 : prefixes_[static_cast<std::size_t>(block)].end;
  }
  // Only whole pages are shared.
  Bytes bytes_to(PrefixId block) const {
    return size_.full * (std::floor(as_double(end_of(block)) / size_.page) * size_.page);
  }
  Bytes bytes_of(PrefixId block) const { return bytes_to(block) - bytes_to(parent_of(block)); }
  void evict();

  CacheSize size_;
  Bytes capacity_;
  std::span<const PrefixBlock> prefixes_;
  Bytes used_;
  Bytes allocated_;
  Bytes unused_;
  Bytes peak_;
  std::unordered_map<PrefixId, Block> blocks_;
  std::list<PrefixId> oldest_first_;  // of the unused ones
};

}  // namespace tilesim::serving
