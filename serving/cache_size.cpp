#include "serving/cache_size.hpp"

namespace tilesim::serving {
namespace {

MemoryUse use_with(Run run, const Setup& setup, Sequences each_rank) {
  each_rank.count *= run.layout.dp;
  run.step.requests = {each_rank};
  run.asked_layout.micro_batches = 1;
  return headroom_of(run, setup.device.hardware, setup.stack).use();
}

Bytes whole_bytes(Bytes bytes) { return {std::max(0.0, std::round(bytes.value))}; }

// A cache grows with every layer up to the window, and with the others alone beyond it.
CacheSize size_from(const std::function<Bytes(Count)>& held_at, Count page) {
  constexpr Count kShort = 16;
  constexpr Count kLong = limits::kServedLength;
  const Bytes at_short = held_at(kShort);
  const Bytes at_long = held_at(kLong);
  const Bytes near = (held_at(2 * kShort) - at_short) / as_double(kShort);
  const Bytes far = (held_at(2 * kLong) - at_long) / as_double(kLong);
  CacheSize size{whole_bytes(at_short - near * kShort), whole_bytes(far), whole_bytes(near - far), 0,
                 as_double(page)};
  // A window seldom starts where a page does.
  if (size.windowed)
    size.window =
        (std::ceil((at_long - far * kLong - size.state) / size.windowed / size.page) + 1) * size.page;
  return size;
}

// `taken` is all but the cache, and `resting` the part of that which is there between steps.
Bytes room_for_cache(Bytes memory, Bytes taken, Bytes resting, const Run& run, const EnginePolicy& engine) {
  const double fraction = run.load.memory_fraction > 0 ? run.load.memory_fraction : engine.memory_fraction;
  if (run.load.kv_tokens > 0) return memory - taken;
  if (engine.fraction_of == FractionOf::everything) return memory * fraction - taken;
  if (engine.fraction_of == FractionOf::free_memory) return (memory - taken) * fraction;
  return min(memory * fraction - resting, memory - taken);
}

}  // namespace

CachePlan plan_cache(const Run& model, const Run* drafter, const Setup& setup, StepLimits limits) {
  const Hardware& hardware = setup.device.hardware;
  Setup whole_steps = setup;
  whole_steps.stack.serving.prefill_tokens = 0;
  CachePlan plan{.reserve = reserve_of(model, hardware, setup.stack)};
  plan.size = size_from(
      [&](Count length) {
        const Sequences one{1, 1, length};
        return use_with(model, whole_steps, one).kv_cache +
               (drafter != nullptr ? use_with(*drafter, whole_steps, one).kv_cache : Bytes{});
      },
      setup.stack.engine.page_tokens);
  plan.use = use_with(model, whole_steps, {1, limits.batch_tokens, limits.batch_tokens});
  plan.use.activations =
      max(plan.use.activations, use_with(model, whole_steps, {limits.max_batch, 1, 1}).activations);
  plan.use.kv_cache = {};
  if (drafter != nullptr) {
    // A drafter that takes its target's hidden states also uses its embedding, and an MTP layer its head.
    const MemoryUse own = use_with(*drafter, whole_steps, {1, 1, 1});
    const Draft kind = drafter->model->draft;
    for (const Component component : all_values<Component>()) {
      if ((component == Component::embedding && kind != Draft::none) ||
          (component == Component::head && kind == Draft::mtp))
        continue;
      plan.use.weights += own.weights_by_component[component];
      plan.use.weights_by_component[component] += own.weights_by_component[component];
    }
  }

  const Placement& placement = model.conditions.placement;
  const Holdings held = holdings_of(plan.use, placement, plan.reserve, hardware);
  const Holdings shares = holdings_of({.kv_cache = Bytes{1}}, placement, {}, hardware);
  plan.capacity = Bytes{0x1p52};
  for (std::size_t index = 0; index < hardware.shared_levels().size(); ++index) {
    const MemoryLevel& level = hardware.shared_levels()[index];
    const Bytes taken = held[index].total();
    const Bytes weights = held[index].roles[Role::weights];
    const Bytes room = index == hardware.caches()
                           ? room_for_cache(level.capacity, taken,
                                            weights + min(plan.reserve, setup.stack.serving.runtime_memory),
                                            model, setup.stack.engine)
                           : level.capacity - taken;
    if (room < Bytes{}) {
      throw InputError(
          "does not fit: weights of {} and {} more leave no room for a KV cache in the {} of {}; {}",
          rounded_text(weights), rounded_text(taken - weights), rounded_text(level.capacity), hardware.name,
          taken < level.capacity ? "raise --memory-fraction"
                                 : "spread the model with --tp or --pp, or quantise it");
    }
    if (const Bytes share = shares[index].roles[Role::kv_cache])
      plan.capacity = min(plan.capacity, room / share.value);
  }
  plan.capacity = {std::floor(plan.capacity.value)};
  if (model.load.kv_tokens > 0) {
    if (!plan.size.token())
      throw InputError("kv_tokens: {} keeps no keys or values; give --max-batch", model.model->name);
    plan.capacity = plan.size.token() * as_double(model.load.kv_tokens);
  }
  return plan;
}

}  // namespace tilesim::serving
