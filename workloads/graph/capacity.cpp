#include "workloads/graph/capacity.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace tilesim {
namespace {

// When an activation tensor holds a value, by the positions of a segment's operators.
struct Lifetime {
  std::ptrdiff_t inherited_until = -1;  // the last use of the value that the segment found in it
  std::ptrdiff_t born = -1;             // the first write that does not build on that value
  std::ptrdiff_t last_use = -1;
  bool written = false;

  bool live_at(std::ptrdiff_t position) const {
    // What a segment both inherits and writes, it hands on to its next repeat.
    const bool handed_on = inherited_until >= 0 && written;
    if (born < 0) return handed_on || position <= inherited_until;
    return position <= inherited_until || (position >= born && (handed_on || position <= last_use));
  }
};

Bytes peak_activations(const OpGraph& graph, const Segment& segment, const Workspace& workspace,
                       bool with_housed = true) {
  std::map<TensorId, Lifetime> lifetimes;
  for (std::ptrdiff_t position = 0; const Operator& op : segment.ops) {
    for (const Use& use : op.reads) {
      if (graph.tensors[use.tensor].role != Role::activations) continue;
      Lifetime& lifetime = lifetimes[use.tensor];
      (lifetime.born < 0 ? lifetime.inherited_until : lifetime.last_use) = position;
    }
    for (const Use& use : op.writes) {
      if (graph.tensors[use.tensor].role != Role::activations) continue;
      Lifetime& lifetime = lifetimes[use.tensor];
      if (lifetime.born < 0 && lifetime.inherited_until < position) lifetime.born = position;
      lifetime.last_use = position;
      lifetime.written = true;
    }
    ++position;
  }
  Bytes peak;
  for (std::ptrdiff_t position = 0; const Operator& op : segment.ops) {
    Bytes live = workspace ? workspace(op) : Bytes{};
    for (const auto& [tensor, lifetime] : lifetimes) {
      if (lifetime.live_at(position) && (with_housed || graph.tensors[tensor].homes.empty()))
        live += graph.tensors[tensor].bytes;
    }
    peak = std::max(peak, live);
    ++position;
  }
  return peak;
}

// The largest x from `low` to `high` for which a growing function is within `available`, or low - 1. Memory
// is close to linear in the batch and the length, so secants land on the answer in two or three tries.
Count largest_fitting(const std::function<Bytes(Count)>& needed, Bytes available, Count low, Count high,
                      Count start, Bytes at_start) {
  constexpr int kSecants = 12;
  Count fits = low - 1;
  Count fails = high + 1;
  Count x = start;
  Bytes at_x = at_start;
  Count previous = x;
  Bytes at_previous = at_x;
  for (int tries = 0;; ++tries) {
    (at_x <= available ? fits : fails) = x;
    if (fails - fits <= 1) return fits;
    double guess = product(at_x <= available ? 2 * x : low);
    if (tries >= kSecants) {
      guess = std::sqrt(product(fits + 1, fails));
    } else if (at_x != at_previous) {
      guess = product(x) + (available - at_x) / (at_x - at_previous) * product(x - previous);
    } else if (tries > 0 && at_x <= available) {
      guess = product(high);
    }
    previous = x;
    at_previous = at_x;
    x = static_cast<Count>(std::clamp(guess, product(fits + 1), product(fails - 1)));
    at_x = needed(x);
  }
}

// The memory of a step as its batch is varied.
struct StepMemory {
  const std::function<MemoryUse(const Step&)>& memory_of;
  Step step;
  Count generated = 0;

  MemoryUse of(std::vector<Sequences> sequences) {
    step.requests = std::move(sequences);
    MemoryUse use = memory_of(step);
    if (generated == 0) return use;
    for (Sequences& equal : step.requests) equal = {equal.count, 1, equal.kv_len + generated};
    use.kv_cache = memory_of(step).kv_cache;
    return use;
  }
};

}  // namespace

MemoryUse memory_use(const OpGraph& graph, const Workspace& workspace) {
  MemoryUse use;
  std::vector<bool> counted(graph.tensors.size());
  for (const Segment& segment : graph.segments) {
    use.activations = std::max(use.activations, peak_activations(graph, segment, workspace));
    for (const Operator& op : segment.ops) {
      for (const auto* uses : {&op.reads, &op.writes}) {
        for (const Use& named : *uses) {
          const Tensor& tensor = graph.tensors[named.tensor];
          if (counted[named.tensor]) continue;
          counted[named.tensor] = true;
          if (!tensor.homes.empty())
            use.housed.emplace_back(tensor).bytes *= tensor.role == Role::activations ? 1 : segment.repeats;
          if (tensor.role == Role::kv_cache) use.kv_cache += tensor.bytes * segment.repeats;
          if (tensor.role == Role::weights)
            use.weights_by_component[op.component] += tensor.bytes * segment.repeats;
        }
      }
    }
  }
  for (const Bytes part : use.weights_by_component) use.weights += part;
  if (use.housed.empty()) return use;
  Bytes others;
  for (const Segment& segment : graph.segments)
    others = std::max(others, peak_activations(graph, segment, workspace, false));
  use.housed_activations = use.activations - others;
  return use;
}

Holdings holdings_of(const MemoryUse& use, const Placement& placement, const Hardware& hardware) {
  const std::size_t memory = hardware.caches();
  Holdings held{};
  Bytes prefetchable;
  const auto hold = [&](Role role, Bytes bytes, const Shares& shares) {
    double away = 0;
    for (std::size_t level = 0; level < kMaxSharedLevels; ++level) {
      held[level].roles[role] += bytes * shares[level];
      if (level > memory) away += shares[level];
    }
    held[memory].roles[role] += bytes * std::max(0.0, 1 - away);
    if (role != Role::activations) prefetchable += bytes * away;
  };
  EnumArray<Role, Bytes> rest{{use.weights, use.kv_cache, use.activations - use.housed_activations}};
  for (const Tensor& tensor : use.housed) {
    hold(tensor.role, tensor.bytes, at_place(tensor.name, [&] { return shares_of(tensor.homes, hardware); }));
    if (tensor.role != Role::activations) rest[tensor.role] -= tensor.bytes;
  }
  const EnumArray<Role, Shares> shares = shares_of(placement, hardware);
  for (const Role role : all_values<Role>()) hold(role, std::max(rest[role], Bytes{}), shares[role]);
  held[memory].prefetch = std::min(placement.prefetch, prefetchable);
  return held;
}

Capacity capacity_of(const Model& model, const Step& step, Bytes available,
                     const std::function<MemoryUse(const Step&)>& memory_of,
                     const std::function<Bytes(const MemoryUse&)>& needed) {
  const std::vector<Sequences> asked = sequences_of(step);
  const Count generated = step.phase == Phase::generate ? step.out_len - 1 : 0;
  StepMemory memory{memory_of, step, generated};
  // The head's weights are loaded whether or not this step uses them.
  if (step.logits == Logits::none) memory.step.logits = Logits::last;
  Capacity capacity{memory.of(asked)};
  capacity.fits = needed(capacity.use) <= available;
  if (needed({.weights = capacity.use.weights}) > available) return capacity;

  Count batch = 0;
  Count tokens = 0;
  for (const Sequences& equal : asked) {
    batch += equal.count;
    tokens += equal.count * (equal.kv_len + generated);
  }
  const bool mixed = !step.requests.empty();
  const auto with_batch = [&](Count size) {
    std::vector<Sequences> sequences = asked;
    for (Sequences& equal : sequences) equal.count = mixed ? equal.count * size : size;
    return needed(memory.of(std::move(sequences)));
  };
  const Count unit = mixed ? batch : 1;
  const Count most = kMaxTokens / (mixed ? tokens : tokens / batch);
  capacity.max_batch =
      unit * largest_fitting(with_batch, available, 1, most, batch / unit, needed(capacity.use));

  // A prefill's prompt grows; otherwise, the context that is already cached.
  const bool prompt_grows = (!mixed && step.phase != Phase::decode) || model.encoder;
  const Count shortest = prompt_grows ? asked.front().kv_len - asked.front().q_len + 1
                                      : std::ranges::max(asked, {}, &Sequences::q_len).q_len;
  const auto with_length = [&](Count length) {
    std::vector<Sequences> sequences = asked;
    for (Sequences& equal : sequences) {
      if (prompt_grows) equal.q_len += length - equal.kv_len;
      equal.kv_len = length;
    }
    return needed(memory.of(std::move(sequences)));
  };
  const Count longest = std::min(kMaxLength, kMaxTokens / batch) - generated;
  if (shortest > longest) return capacity;
  const Count start = std::clamp(asked.front().kv_len, shortest, longest);
  const Count length = largest_fitting(with_length, available, shortest, longest, start,
                                       mixed ? with_length(start) : needed(capacity.use));
  if (length >= shortest) capacity.max_context = length == longest ? kMaxLength : length + generated;
  return capacity;
}

}  // namespace tilesim
