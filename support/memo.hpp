// Remembers the results of a pure function, for any number of threads.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace tilesim {

// Forgetting changes no result, so a long-lived process simply starts again when the memo is full.
template <class Value>
class Memo {
 public:
  template <class Compute>
  std::shared_ptr<const Value> get(const std::string& key, const Compute& compute) {
    constexpr std::size_t kMostEntries = 4096;
    constexpr std::size_t kMostKeyBytes = 64 << 20;
    std::unique_lock lock(mutex_);
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    lock.unlock();
    auto value = std::make_shared<const Value>(compute());
    lock.lock();
    key_bytes_ += key.size();
    if (values_.size() == kMostEntries || key_bytes_ > kMostKeyBytes) {
      values_.clear();
      key_bytes_ = key.size();
    }
    values_.emplace(key, value);
    return value;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Value>> values_;
  std::size_t key_bytes_ = 0;
};

}  // namespace tilesim
