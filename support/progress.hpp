// How far a long piece of work has got.
#pragma once

#include <functional>

namespace tilesim {

// A stretch of the whole, which the code that does it can divide further. It refers to its listener.
class Progress {
 public:
  using Listener = std::function<void(double share)>;

  Progress() = default;
  explicit Progress(const Listener& listener) : listener_(&listener) {}

  Progress between(double from, double to) const {
    Progress inner = *this;
    inner.start_ += width_ * from;
    inner.width_ *= to - from;
    return inner;
  }
  // One of `count` equal parts.
  Progress part(std::size_t index, std::size_t count) const {
    return between(share(index, count), share(index + 1, count));
  }
  void report(std::size_t done, std::size_t count) const {
    if (listener_ != nullptr) (*listener_)(start_ + width_ * share(done, count));
  }

 private:
  static double share(std::size_t done, std::size_t count) {
    return static_cast<double>(done) / static_cast<double>(count);
  }

  const Listener* listener_ = nullptr;
  double start_ = 0;
  double width_ = 1;
};

}  // namespace tilesim
