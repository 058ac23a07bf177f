#include "workloads/run/headroom.hpp"

#include <algorithm>
#include <cmath>

namespace tilesim {
namespace {

struct Sample {
  Count size;
  Bytes needed;
};

// The largest size from `low` to `high` for which a growing function is within `available`, or low - 1.
// Memory is close to linear in the batch and the length, so secants land on the answer in two or three tries.
Count largest_fitting(const std::function<Bytes(Count)>& needed, Bytes available, Count low, Count high,
                      Bytes when_empty, Sample tried) {
  constexpr int kSecants = 12;
  // Unfused attention's scores grow with the square, so a long leap may ask for a kernel beyond all limits.
  constexpr double kLongestLeap = 4096;
  Count fits = low - 1;
  Count fails = high + 1;
  Sample before{0, when_empty};
  for (int tries = 0;; ++tries) {
    const bool fitted = tried.needed <= available;
    (fitted ? fits : fails) = tried.size;
    if (fails - fits <= 1) return fits;
    double guess = as_double(fitted ? high : low);
    if (tries >= kSecants) {
      guess = std::sqrt(product(fits + 1, fails));
    } else if (tried.needed != before.needed) {
      guess = as_double(tried.size) + (available - tried.needed) / (tried.needed - before.needed) *
                                          as_double(tried.size - before.size);
    }
    guess = std::min(guess, as_double(tried.size) * kLongestLeap);
    before = tried;
    tried.size = static_cast<Count>(std::clamp(guess, as_double(fits + 1), as_double(fails - 1)));
    tried.needed = needed(tried.size);
  }
}

}  // namespace

Headroom::Headroom(const Model& model, const Step& step, Bytes available, MemoryOf memory_of, Needed needed,
                   Growth growth)
    : model_(model),
      step_(step),
      asked_(sequences_of(step)),
      generated_(step.phase == Phase::generate ? step.out_len - 1 : 0),
      available_(available),
      memory_of_(std::move(memory_of)),
      needed_(std::move(needed)),
      growth_(growth) {
  // The head's weights are loaded whether or not this step uses them.
  if (step.logits == Logits::none) step_.logits = Logits::last;
}

MemoryUse Headroom::use_of(std::vector<Sequences> sequences) const {
  Step step = step_;
  step.requests = std::move(sequences);
  MemoryUse use = memory_of_(step);
  if (generated_ == 0) return use;
  for (Sequences& equal : step.requests) equal = {equal.count, 1, equal.kv_len + generated_};
  use.kv_cache = memory_of_(step).kv_cache;
  return use;
}

Count Headroom::max_batch(const MemoryUse& use) const {
  const Bytes weights = needed_({.weights = use.weights});
  if (weights > available_) return 0;
  const Count batch = count_of(asked_);
  Count tokens = 0;
  for (const Sequences& equal : asked_) tokens += equal.count * (equal.kv_len + generated_);
  const bool mixed = !step_.requests.empty();
  const Count unit = mixed ? batch : 1;
  Count built = batch / unit;
  MemoryUse last = use;
  const auto with_batch = [&](Count size) {
    if (growth_.cache_in_proportion) {
      MemoryUse scaled = last;
      scaled.kv_cache = last.kv_cache / as_double(built) * as_double(size);
      const Bytes least = needed_(scaled);
      if (std::min(size, built) >= growth_.only_cache_from || (size == built + 1 && least > available_))
        return least;
    }
    std::vector<Sequences> sequences = asked_;
    for (Sequences& equal : sequences) equal.count = mixed ? equal.count * size : size;
    built = size;
    last = use_of(std::move(sequences));
    return needed_(last);
  };
  const Count most = kMaxTokens / (mixed ? tokens : tokens / batch);
  return unit * largest_fitting(with_batch, available_, 1, most, weights, {batch / unit, needed_(use)});
}

Count Headroom::max_context(const MemoryUse& use) const {
  const Bytes weights = needed_({.weights = use.weights});
  if (weights > available_) return 0;
  // A prefill's prompt grows; otherwise, the context that is already cached.
  const bool mixed = !step_.requests.empty();
  const bool prompt_grows = (!mixed && step_.phase != Phase::decode) || model_.encoder;
  const Count shortest = prompt_grows ? asked_.front().kv_len - asked_.front().q_len + 1
                                      : std::ranges::max(asked_, {}, &Sequences::q_len).q_len;
  const auto with_length = [&](Count length) {
    std::vector<Sequences> sequences = asked_;
    for (Sequences& equal : sequences) {
      if (prompt_grows) equal.q_len += length - equal.kv_len;
      equal.kv_len = length;
    }
    return needed_(use_of(std::move(sequences)));
  };
  const Count longest = std::min(kMaxLength, kMaxTokens / count_of(asked_)) - generated_;
  if (shortest > longest) return 0;
  const Count start = std::clamp(asked_.front().kv_len, shortest, longest);
  const Count length = largest_fitting(with_length, available_, shortest, longest, weights,
                                       {start, mixed ? with_length(start) : needed_(use)});
  if (length < shortest) return 0;
  return length == longest ? kMaxLength : length + generated_;
}

}  // namespace tilesim
