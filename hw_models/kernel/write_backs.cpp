#include "hw_models/kernel/write_backs.hpp"

namespace tilesim {
namespace {

// One kernel's output, on its way through the caches.
class DirtyData {
 public:
  DirtyData(const TracedKernel& writer, const Operand& output, const Residency& caches)
      : writer_(writer.traffic), tensor_(output.tensor), caches_(&caches) {
    PerSharedLevel<Bytes>& writes = writer.traffic->parts[Part::loop].writes;
    for (std::size_t level = 1; level < kMaxSharedLevels; ++level) {
      due_[level] = max(writes[level] - writer.traffic->inherited[level], Bytes{});
      writes[level] = writer.traffic->inherited[level];
    }
    restart(writer, writer.kernel->touched() * output.last_pass, false);
  }

  // Another kernel runs. If it uses the tensor, the lines that it finds become the newest again.
  void wait_through(const TracedKernel& later) {
    const Bytes touched = later.kernel->touched();
    const auto use = std::ranges::find(later.kernel->operands, tensor_, &Operand::tensor);
    if (use == later.kernel->operands.end()) {
      age_ += touched;
      return evict(later, age_, age_ + span_, true);
    }
    const Bytes first_pass = touched * use->first_pass;
    evict(later, age_ + min(span_, first_pass), age_ + max(span_, first_pass), true);
    restart(later, touched * use->last_pass, true);
  }

  // The writer has come round again, and finds whatever is left at the end of the caches.
  void finish() {
    Reach all;
    all.fill(1);
    charge(*writer_, all, true);
  }

  bool clean() const { return std::ranges::min(gone_) >= 1; }
  bool written_by(const TracedKernel& kernel) const { return kernel.traffic == writer_; }

 private:
  void restart(const TracedKernel& user, Bytes span, bool inherited) {
    for (std::size_t level = 1; level < kMaxSharedLevels; ++level) due_[level] *= 1 - gone_[level];
    gone_ = {1};
    age_ = {};
    span_ = span;
    evict(user, {}, span, inherited);
  }

  void evict(const TracedKernel& during, Bytes nearest, Bytes furthest, bool inherited) {
    Reach gone = caches_->reach(nearest, furthest, during.traffic->shared);
    // The groups' caches are written back between kernels, and the tiers lie behind the last cache.
    if (caches_->grouped()) gone[1] = 1;
    const std::size_t memory = caches_->caches();
    for (std::size_t tier = memory + 1; tier < kMaxSharedLevels; ++tier) gone[tier] = gone[memory];
    charge(*during.traffic, gone, inherited);
  }

  void charge(KernelTraffic& traffic, const Reach& gone, bool inherited) {
    for (std::size_t level = 1; level < kMaxSharedLevels; ++level) {
      if (gone[level] <= gone_[level]) continue;
      const Bytes bytes = due_[level] * (gone[level] - gone_[level]);
      gone_[level] = gone[level];
      traffic.parts[Part::loop].writes[level] += bytes;
      if (inherited) traffic.inherited[level] += bytes;
    }
  }

  KernelTraffic* writer_;
  TensorId tensor_;
  const Residency* caches_;
  PerSharedLevel<Bytes> due_{};  // to each level, when it was last touched
  Reach gone_{1};                // the share of that which has been written back since
  Bytes age_;
  Bytes span_;
};

const Operand* largest_output(const Kernel& kernel) {
  const Operand* largest = nullptr;
  for (const Operand& operand : kernel.operands) {
    if (operand.write && (largest == nullptr || operand.footprint > largest->footprint)) largest = &operand;
  }
  return largest;
}

}  // namespace

void defer_write_backs(std::span<const TracedKernel> sequence, const Residency& caches, bool repeats) {
  if (caches.caches() == 0) return;
  SmallVector<DirtyData, 8> dirty;
  const auto drop = [&](const auto& done) {
    dirty.erase(std::remove_if(dirty.begin(), dirty.end(), done), dirty.end());
  };
  for (const TracedKernel& kernel : sequence) {
    for (DirtyData& data : dirty) data.wait_through(kernel);
    if (const Operand* output = largest_output(*kernel.kernel)) dirty.emplace_back(kernel, *output, caches);
    drop([](const DirtyData& data) { return data.clean(); });
    // So many small kernels would take quadratic time, and the oldest are the least likely to matter.
    constexpr std::size_t kMostFollowed = 64;
    if (dirty.size() <= kMostFollowed) continue;
    dirty.front().finish();
    dirty.erase(dirty.begin());
  }
  for (const TracedKernel& kernel : sequence) {
    if (!repeats || dirty.empty()) return;
    for (DirtyData& data : dirty) data.written_by(kernel) ? data.finish() : data.wait_through(kernel);
    drop([](const DirtyData& data) { return data.clean(); });
  }
}

}  // namespace tilesim
