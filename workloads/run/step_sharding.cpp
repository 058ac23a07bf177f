#include "workloads/run/step_sharding.hpp"

#include <algorithm>

#include "workloads/models/transformer.hpp"
#include "workloads/passes/fusion.hpp"
#include "workloads/passes/sharding.hpp"

namespace tilesim {
namespace {

class Sharder {
 public:
  Sharder(const Model& model, const Step& step, const Precision& precision, const Stack& stack,
          const Layout& layout)
      : model_(model), step_(step), precision_(precision), stack_(stack), layout_(layout) {
    std::vector<Sequences> all = sequences_of(step);
    // The devices that share a sequence each have their own part of a prompt, but the same new token.
    const Count parts =
        std::ranges::all_of(all, [](const Sequences& equal) { return equal.q_len == 1; }) ? 1 : layout.cp;
    pooled_replicas_ = std::min(ceil_div(layout.expert_pool() * parts, layout.cp), count_of(all) * parts);
    if (layout.cp > 1) all = context_share(std::move(all), layout.cp);
    batch = share_of(std::move(all), layout.dp, 0);
    micro_batches = std::min(layout.micro_batches > 0 ? layout.micro_batches : layout.pp, count_of(batch));
    for (const LayerRange& layers : stages_of(model, layout.pp)) {
      const auto same =
          std::ranges::find_if(kinds, [&](const LayerRange& other) { return alike(layers, other); });
      stages.push_back({layers, static_cast<std::size_t>(same - kinds.begin())});
      if (same == kinds.end()) kinds.push_back(layers);
    }
  }

  OpGraph unfused(LayerRange layers, std::vector<Sequences> sequences) {
    step_.requests = std::move(sequences);
    OpGraph graph = build_graph(model_, step_, precision_, stack_.fusion, layers);
    shard_graph(graph, layout_, pooled_replicas_);
    return graph;
  }

  OpGraph graph_of(LayerRange layers, std::vector<Sequences> sequences) {
    OpGraph graph = unfused(layers, std::move(sequences));
    if (step_.fusion) fuse(graph, stack_.fusion);
    return graph;
  }

  MicroBatches micro_batch(std::vector<Sequences> sequences) {
    MicroBatches made;
    if (layout_.pp > 1)
      made.handover = stage_handover({tokens_in(sequences), model_.hidden}, precision_.plain.dtype, layout_);
    const bool halved =
        stack_.serving.overlap == Overlap::two_batch && layout_.tp * layout_.cp * layout_.ep > 1 &&
        std::ranges::all_of(sequences, [](const Sequences& equal) { return equal.count % 2 == 0; });
    if (halved) sequences = share_of(sequences, 2, 0);
    for (const LayerRange& layers : kinds)
      made.graphs.emplace_back(graph_of(layers, sequences)).copies = halved ? 2 : 1;
    return made;
  }

  std::vector<Sequences> batch;
  Count micro_batches = 1;
  std::vector<StageLayers> stages;
  std::vector<LayerRange> kinds;  // the first stage of each

 private:
  bool alike(LayerRange a, LayerRange b) const {
    const auto inner = [&](LayerRange layers) { return layers.first > 0 && layers.end < model_.layers; };
    return inner(a) && inner(b) && layer_groups(model_, a) == layer_groups(model_, b);
  }

  const Model& model_;
  Step step_;
  const Precision& precision_;
  const Stack& stack_;
  const Layout& layout_;
  Count pooled_replicas_ = 1;
};

// The prompts' last tokens, the longest first, as far as the engine's budget goes; and every decode.
std::vector<Sequences> largest_chunk(std::vector<Sequences> batch, Count budget, bool cuts_prompts) {
  std::ranges::stable_sort(batch, std::greater{}, &Sequences::kv_len);
  std::vector<Sequences> chunk;
  bool first = true;
  for (const Sequences& equal : batch) {
    if (equal.q_len == 1) {
      chunk.push_back(equal);
      continue;
    }
    // A prompt that may not be cut runs whole, however long it is.
    const Count least = std::exchange(first, false) && !cuts_prompts ? 1 : 0;
    const Count whole = std::clamp(budget / equal.q_len, least, equal.count);
    budget = std::max<Count>(0, budget - whole * equal.q_len);
    if (whole > 0) chunk.push_back({whole, equal.q_len, equal.kv_len});
    if (whole == equal.count || budget == 0) continue;
    // Where prompts are not cut, a shorter one might still fill the rest.
    const Count rest = std::exchange(budget, 0);
    chunk.push_back({1, rest, cuts_prompts ? equal.kv_len : rest});
  }
  return chunk;
}

}  // namespace

bool is_chunked(const Step& step, const Stack& stack) {
  if (stack.serving.prefill_tokens == 0 || step.layer) return false;
  Count tokens = 0;
  for (const Sequences& equal : sequences_of(step)) tokens += equal.q_len > 1 ? equal.count * equal.q_len : 0;
  return tokens > stack.serving.prefill_tokens;
}

Count micro_batches_of(const Step& step, const Layout& layout) {
  return std::min(layout.micro_batches > 0 ? layout.micro_batches : layout.pp,
                  ceil_div(count_of(sequences_of(step)), layout.dp));
}

ShardedStep shard(const Model& model, const Step& step, const Precision& precision, const Stack& stack,
                  const Layout& layout) {
  Sharder sharder(model, step, precision, stack, layout);
  ShardedStep sharded{layout, sharder.stages, {}};
  const Count parts = sharder.micro_batches;
  std::vector<Sequences> previous;
  for (Count part = 0; part < parts; ++part) {
    std::vector<Sequences> sequences = share_of(sharder.batch, parts, part);
    if (sequences == previous) {
      ++sharded.micro_batches.back().count;
      continue;
    }
    sharded.micro_batches.push_back(sharder.micro_batch(sequences));
    previous = std::move(sequences);
  }
  return sharded;
}

MemoryUse sharded_memory(const Model& model, const Step& step, const Precision& precision, const Stack& stack,
                         const Layout& layout, const Workspace& workspace) {
  Sharder sharder(model, step, precision, stack, layout);
  const Count parts = sharder.micro_batches;
  const bool chunked = is_chunked(step, stack);
  std::vector<Sequences> running = share_of(sharder.batch, parts, 0);
  if (chunked) {
    running = largest_chunk(std::move(running), stack.serving.prefill_tokens,
                            stack.serving.chunked_prefill && !model.encoder);
  }
  // Sequences of one length have caches of one size, so those that run stand for the others.
  const bool alike =
      chunked && sharder.batch.size() == 1 && std::ranges::all_of(running, [&](const Sequences& equal) {
        return equal.kv_len == sharder.batch.front().kv_len;
      });
  MemoryUse fullest;
  for (const LayerRange& layers : sharder.kinds) {
    MemoryUse use = memory_use(sharder.graph_of(layers, running), workspace);
    if (alike) {
      use.kv_cache = use.kv_cache / as_double(count_of(running)) * as_double(sharder.batch.front().count);
    } else if (parts > 1 || chunked) {
      use.kv_cache = memory_use(sharder.unfused(layers, sharder.batch), nullptr).kv_cache;
    }
    if (use.total() > fullest.total()) fullest = use;
  }
  return fullest;
}

// Replicas and micro-batches round a batch up, and the fullest stage may change with it.
Growth growth_of(const Step& step, const Stack& stack, const Layout& layout) {
  if (layout.dp * layout.pp * layout.cp > 1 || layout.micro_batches > 1) return {};
  const Count prompt = sequences_of(step).front().q_len;
  if (stack.serving.prefill_tokens == 0 || step.layer || !step.requests.empty() || prompt == 1) return {true};
  return {true, stack.serving.prefill_tokens / prompt + 1};
}

}  // namespace tilesim
