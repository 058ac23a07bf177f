#include "serving/step_table.hpp"

namespace tilesim::serving {
namespace {

constexpr Count kLongestContext = 4 * limits::kServedLength;

GridAxis one_point() { return GridAxis::geometric(1, 1, 2); }

void add_parts(StepTime& time, const StepParts& parts, StepPart first, StepPart last, double weight) {
  for (std::size_t index = index_of(first); index <= index_of(last); ++index) {
    const auto part = static_cast<StepPart>(index);
    Seconds& sum = part >= StepPart::drafter       ? time.head
                   : part == StepPart::stage_sends ? time.sends
                                                   : time.layers;
    sum += parts.times[part] * weight;
    time.launches += parts.launches[part] * weight;
    if (part == StepPart::attention) time.attention_launches += parts.launches[part] * weight;
  }
}

}  // namespace

StepTable::StepTable(StepSimulator simulator, Count most_decodes, Count most_tokens)
    : simulator_(std::move(simulator)),
      by_tokens_({GridAxis::stairs(most_tokens), one_point(), one_point()}),
      // The context matters to these only through the clock that the power limit allows.
      by_decodes_(
          {GridAxis::stairs(most_decodes), GridAxis::geometric(256, kLongestContext, 4), one_point()}),
      by_contexts_({GridAxis::half_octaves(most_decodes), GridAxis::half_octaves(kLongestContext),
                    GridAxis::geometric(1, most_decodes, 2)}),
      by_chunks_({GridAxis::geometric(1, most_tokens, 2), GridAxis::half_octaves(most_tokens),
                  GridAxis::geometric(0, kLongestContext, 4)}) {}

StepTable::Point& StepTable::point_at(const std::vector<Sequences>& batch, bool only_decodes) {
  Shape shape{only_decodes, {}};
  for (const auto& [count, q_len, kv_len] : batch) shape.second.push_back({count, q_len, kv_len});
  const auto found = points_.find(shape);
  if (found != points_.end()) return found->second;
  return points_.emplace(std::move(shape), Point{simulator_.parts_of(batch, only_decodes)}).first->second;
}

// The sizes are the decodes, their mean context, and the longest over that mean.
StepTable::Point& StepTable::decodes_at(const Sizes& sizes) {
  const auto [count, context, spread] = sizes;
  const Count tokens = simulator_.decode_tokens();
  const auto decodes = [&](double many, double length) {
    return Sequences{static_cast<Count>(many), tokens, std::max<Count>(tokens, std::llround(length))};
  };
  if (count == 1 || spread == 1) return point_at({decodes(count, context)}, true);
  const double longest = context * std::min(spread, count);
  return point_at({decodes(1, longest), decodes(count - 1, (count * context - longest) / (count - 1))}, true);
}

// The sizes are the chunks, the tokens of each, and those that are cached before each.
StepTable::Point& StepTable::chunks_at(const Sizes& sizes) {
  const auto [count, tokens, cached] = sizes;
  return point_at(
      {{static_cast<Count>(count), static_cast<Count>(tokens), static_cast<Count>(tokens + cached)}}, false);
}

// As one prompt, a very large step would be mostly attention, and run at another clock.
StepTable::Point& StepTable::tokens_at(const Sizes& sizes) {
  constexpr Count kLongestPiece = 8192;
  const auto tokens = static_cast<Count>(sizes[0]);
  std::vector<Sequences> pieces;
  if (tokens >= kLongestPiece) pieces.push_back({tokens / kLongestPiece, kLongestPiece, kLongestPiece});
  if (const Count rest = tokens % kLongestPiece; rest > 0) pieces.push_back({1, rest, rest});
  return point_at(pieces, false);
}

template <class Use>
void StepTable::around_tokens(double prompt_tokens, double decodes, double context, const Use& use) {
  if (prompt_tokens == 0)
    return by_decodes_.around(
        {decodes, context, 1}, [&](const Sizes& at) -> Point& { return decodes_at(at); }, use);
  by_tokens_.around(
      {std::ceil(prompt_tokens + decodes * as_double(simulator_.decode_tokens())), 1, 1},
      [&](const Sizes& at) -> Point& { return tokens_at(at); }, use);
}

StepTime StepTable::time_of(std::span<const Batch> ranks, Recipe& recipe) {
  recipe.clear();
  const double share = 1 / as_double(ranks.size());
  const auto into = [&](StepTime& time, StepPart first, StepPart last, double of_ranks) {
    return [&time, &recipe, first, last, of_ranks](Point& point, double weight) {
      add_parts(time, point.parts, first, last, weight);
      recipe.push_back({&point, first, last, weight * of_ranks});
    };
  };
  const bool listed = std::ranges::any_of(ranks, [](const Batch& batch) { return !batch.sequences.empty(); });
  const StepPart last_by_tokens = ranks.size() > 1 ? StepPart::stage_sends : StepPart::experts;
  StepTime slowest;
  Batch all;
  for (const Batch& batch : ranks) {
    if (batch.empty()) continue;
    all.decodes += batch.decodes;
    all.contexts += batch.contexts;
    all.prompt_tokens += batch.prompt_tokens;
    const double decodes = as_double(batch.decodes);
    const double tokens = as_double(batch.prompt_tokens);
    const double context = batch.contexts / std::max(1.0, decodes);
    StepTime own;
    if (listed) {
      Point& point = point_at(batch.sequences, tokens == 0);
      into(own, StepPart::layers, last_by_tokens, share)(point, 1);
      into(own, StepPart::attention, StepPart::head, share)(point, 1);
    } else {
      around_tokens(tokens, decodes, context, into(own, StepPart::layers, last_by_tokens, share));
    }
    if (!listed && decodes > 0) {
      by_contexts_.around(
          {decodes, context, batch.longest / context},
          [&](const Sizes& at) -> Point& { return decodes_at(at); },
          into(own, StepPart::attention, StepPart::head, share));
    }
    if (!listed && tokens > 0) {
      // The host launches one attention for the prompts and the decodes together.
      own.launches -= std::exchange(own.attention_launches, 0);
      // Equal chunks of this length have as many tokens, and as many pairs of a query and a key.
      const double length = batch.prompt_squares / tokens;
      by_chunks_.around(
          {tokens / length, length, batch.prompt_reach / tokens},
          [&](const Sizes& at) -> Point& { return chunks_at(at); },
          into(own, StepPart::attention, decodes > 0 ? StepPart::drafter : StepPart::head, share));
    }
    if (own.whole() > slowest.whole()) slowest = own;
  }
  if (ranks.size() > 1) {
    around_tokens(as_double(all.prompt_tokens) * share, as_double(all.decodes) * share,
                  all.contexts / std::max(1.0, as_double(all.decodes)),
                  into(slowest, StepPart::experts, StepPart::experts, 1));
  }
  return slowest;
}

void StepTable::charge(const Recipe& recipe, double steps) {
  for (const auto& [point, first, last, weight] : recipe) {
    for (std::size_t part = index_of(first); part <= index_of(last); ++part)
      point->charged[static_cast<StepPart>(part)] += weight * steps;
  }
}

Result StepTable::take_charges(Result& typical) {
  constexpr EnumArray<StepPart, Component> kComponents{
      {Component::ffn, Component::network, Component::network, Component::ffn, Component::attention,
       Component::head, Component::head}};
  Result all;
  Cycles cycles;
  for (const bool decoding : {false, true}) {
    EnumArray<StepPart, OpResult> sums{};
    const Shape* heaviest = nullptr;
    Seconds most;
    Seconds phase;
    for (auto& [shape, point] : points_) {
      if (shape.first != decoding) continue;
      Seconds own;
      for (const StepPart part : all_values<StepPart>()) {
        const double steps = std::exchange(point.charged[part], 0);
        sums[part].metrics.add(point.parts.metrics[part], steps);
        sums[part].count += steps;
        own += point.parts.times[part] * steps;
      }
      cycles += point.parts.clock * own;
      phase += own;
      if (own > most) std::tie(most, heaviest) = std::pair(own, &shape);
    }
    for (const StepPart part : all_values<StepPart>()) {
      OpResult& op = sums[part];
      op.name = fmt::format("{}_{}", decoding ? "decode" : "prefill", name_of(part));
      op.kind = "steps";
      op.component = kComponents[part];
      if (op.metrics.time) all.add(op);
    }
    if (heaviest == nullptr) continue;
    std::vector<Sequences> batch;
    for (const auto& [count, q_len, kv_len] : heaviest->second) batch.push_back({count, q_len, kv_len});
    const Result one = simulator_.result_of(batch, decoding);
    typical.add(one, phase / one.total.time);
  }
  if (all.total.time) all.clock = cycles / all.total.time;
  return all;
}

}  // namespace tilesim::serving
