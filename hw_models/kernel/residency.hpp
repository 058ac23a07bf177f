// What the caches hold. An access hits if the bytes touched since its last use, its reuse distance, fit.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hw_models/devices/device.hpp"

namespace tilesim {

using TensorId = std::uint32_t;

// Ids from here up name an operator's temporaries, which are dead when it ends.
inline constexpr TensorId kFirstTemporary = TensorId{1} << 30;

// For each shared level, the share of some accesses that gets that far. The first level sees them all.
using Reach = PerSharedLevel<double>;

// One kernel's or operator's last pass over a tensor.
struct Touch {
  TensorId tensor = 0;
  Bytes bytes;
  Bytes span;  // all the bytes that it touched during that pass, of any tensor
};

// The share of a tensor that is pinned in each cache, or that lives in each tier. The rest is main memory's.
using Shares = PerSharedLevel<double>;

struct TensorLocation {
  TensorId tensor = 0;
  Shares shares{};
  double staged = 0;  // of what its tiers hold, the share that is copied to main memory before it is read
};

// What is pinned in a cache takes its room from everything else, but reading it pushes nothing out.
struct Pinned {
  Bytes bytes;
  double absorbed =
      0;  // of a graph's reads of weights and KV cache, the share pinned here or nearer the cores
};

class Residency {
 public:
  explicit Residency(const Device& device, const PerSharedLevel<Pinned>& pinned = {});

  // Of the tensors that the next kernels use. Any other is in main memory.
  void locate(std::vector<TensorLocation> placed) { placed_ = std::move(placed); }
  std::span<const TensorLocation> placed() const { return placed_; }
  const TensorLocation* location(TensorId tensor) const;
  std::size_t caches() const { return caches_; }

  // Of accesses whose reuse distances are spread evenly between the two. `shared` is the share of the data in
  // between that many cores read: a partitioned cache keeps a copy of that near each of them. Where groups
  // of cores have a first cache each, `group_copies` of them hold each byte, on average.
  Reach reach(Bytes nearest, Bytes furthest, double shared = 0, double group_copies = 1) const;
  bool grouped() const { return grouped_; }
  // Of a kernel's first pass over a tensor, given what earlier kernels left.
  Reach reach(const Touch& first_pass, double shared = 0) const;

  // Real caches hash addresses and only approximate LRU, so hits fade over a range of distances.
  struct Fade {
    Bytes start;
    Bytes end;
    double miss_share(Bytes nearest, Bytes furthest) const;
  };
  Fade fade(std::size_t level, double shared, double group_copies = 1) const;

  // A tensor's last pass, and all that has pushed it towards the end of one cache since.
  struct Earlier {
    Touch touch;
    Bytes age;
  };
  std::optional<Earlier> earlier(TensorId tensor, std::size_t level) const;

  // A kernel has run: what was there ages by all that it touched, and its own tensors are the newest.
  void age(Bytes touched);
  // `since` is the weights and KV cache that the rest of the graph has read after that pass.
  void record(const Touch& last_pass, Bytes since = {});

 private:
  struct Entry {
    Touch touch;
    Bytes age;
    Bytes since;  // a part of its age
  };

  double copies(std::size_t level, double shared, double group_copies) const;
  Reach reach_past(Bytes since, Bytes nearest, Bytes furthest, double shared, double group_copies) const;

  std::size_t caches_;
  double copies_;
  bool grouped_;
  PerSharedLevel<Fade> fades_{};
  PerSharedLevel<double> absorbed_{};
  std::vector<Entry> entries_;
  std::vector<TensorLocation> placed_;
};

}  // namespace tilesim
