// A binary heap for the engine's and the searches' innermost loops. Which child is the earlier is a coin
// toss, so it is chosen by arithmetic, where std::priority_queue takes a branch.
#pragma once

#include <memory_resource>
#include <vector>

namespace tilesim {

// Ordered by T's `earlier(a, b)`.
template <class T>
class MinHeap {
 public:
  MinHeap(std::size_t usual, std::pmr::memory_resource* memory) : heap_(memory) { heap_.reserve(usual); }

  bool empty() const { return heap_.empty(); }
  const T& top() const { return heap_.front(); }

  void push(T item) {
    heap_.push_back(item);
    rise(heap_.size() - 1, item);
  }

  T pop() {
    T* heap = heap_.data();
    const T first = heap[0];
    const T last = heap_.back();
    const std::size_t size = heap_.size() - 1;
    std::size_t hole = 0;
    for (std::size_t child = 1; child < size; child = 2 * hole + 1) {
      child += static_cast<std::size_t>(earlier(heap[child + 1], heap[child]));
      if (child == size) break;
      heap[hole] = heap[child];
      hole = child;
    }
    rise(hole, last);
    heap_.pop_back();
    return first;
  }

 private:
  void rise(std::size_t hole, T item) {
    T* heap = heap_.data();
    for (; hole > 0 && earlier(item, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
      heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = item;
  }

  std::pmr::vector<T> heap_;
};

}  // namespace tilesim
