#include "workloads/ops/attention/context_parallel.hpp"

#include <algorithm>

#include "workloads/ops/collective/collective.hpp"
#include "workloads/ops/rows/rows.hpp"

namespace tilesim {
namespace {

class Across {
 public:
  Across(OpGraph& graph, const Operator& local, const Layout& layout)
      : graph_(graph),
        local_(local),
        layout_(layout),
        shape_(local.attributes.as<Attention>()),
        prompts_(shape_) {
    std::erase_if(prompts_.sequences, [](const Sequences& each) { return each.q_len == 1; });
    for (const Sequences& each : shape_.sequences)
      (each.q_len == 1 ? decodes_ : prompt_tokens_) += each.count * each.q_len;
  }

  std::vector<Operator> operators() && {
    if (prompt_tokens_ == 0) {
      ops_.push_back(local_);
    } else if (layout_.cp_method == ContextMethod::all_to_all && !shape_.absorbed) {
      trade_tokens_for_heads();
    } else {
      pass_keys_round();
    }
    // Each device has attended to its own keys, and the weighted sums of all make up a decoding token's
    // output.
    if (decodes_ > 0) {
      const Use partial = decoded(local_.writes[0]);
      add_collective("context_all_reduce", CollectiveKind::all_reduce, partial, partial);
    }
    return std::move(ops_);
  }

 private:
  Use prompted(const Use& all) const {
    return {all.tensor, all.bytes * (as_double(prompt_tokens_) / as_double(prompt_tokens_ + decodes_)),
            all.offset};
  }
  Use decoded(const Use& all) const {
    return {all.tensor, all.bytes - prompted(all).bytes, all.offset + prompted(all).bytes};
  }

  Use buffer(const std::string& name, double elements, DType type) {
    return graph_.add_tensor(local_.name + name, Role::activations, {elements}, type);
  }

  double keys_of(const Attention& shape) const {
    double keys = 0;
    for (const Sequences& each : shape.sequences) keys += product(each.count, visible_keys(shape, each));
    return keys * product(shape.kv_heads, kv_width(shape));
  }

  void add_collective(const char* name, CollectiveKind kind, const Use& from, const Use& to) {
    ops_.push_back({name,
                    Component::network,
                    Collective{kind, to.bytes, layout_.cp, layout_.tp, layout_.devices()},
                    {from},
                    {to}});
  }

  // A device has an early and a late piece of each prompt, so it sees half of every other's new keys. Each
  // lot of keys travels while the last is attended to. Long rings take several hops in a lot.
  void pass_keys_round() {
    constexpr Count kMostLots = 7;
    const Count shortest = std::ranges::min(prompts_.sequences, {}, &Sequences::kv_len).kv_len;
    // Under a window that its own part covers, it needs only the keys just before that part.
    const bool halo = shape_.window > 0 && shape_.window <= shortest;
    const Count hops =
        shape_.window > 0 ? std::min(layout_.cp - 1, ceil_div(shape_.window, shortest)) : layout_.cp - 1;
    const Count lots = std::min(hops, kMostLots);
    const DType type = graph_.tensors[local_.reads[1].tensor].dtype;
    Operator attending = local_;
    Use held = local_.reads[1];
    for (Count lot = 0; lot < lots; ++lot) {
      const Count parts = (hops + lot) / lots;
      Attention sent = prompts_;
      sent.causal = false;
      sent.window = 0;
      sent.partial = true;
      for (Sequences& each : sent.sequences) each.kv_len = halo ? shape_.window : parts * each.kv_len;
      const Use arrived = buffer(fmt::format(".keys_{}", lot + 1), keys_of(sent), type);
      add_collective("context_ring", CollectiveKind::send, held, arrived);
      ops_.push_back(attending);
      if (halo) return;
      if (lot > 0) merge(attending.writes[0]);
      held = arrived;

      for (Sequences& each : sent.sequences) each.kv_len -= shape_.causal ? parts * each.q_len / 2 : 0;
      const Use partial = buffer(fmt::format(".partial_{}", lot + 1),
                                 prompted(local_.writes[0]).bytes / element_size(wide()), wide());
      attending = {local_.name,
                   local_.component,
                   sent,
                   {prompted(local_.reads[0]), {arrived.tensor, element_size(type) * keys_of(sent)}},
                   {partial}};
    }
    ops_.push_back(attending);
    merge(attending.writes[0]);
  }

  DType wide() const { return graph_.tensors[local_.writes[0].tensor].dtype; }

  void merge(const Use& partial) {
    const Use output = prompted(local_.writes[0]);
    ops_.push_back({"context_merge",
                    local_.component,
                    RowOp{RowKind::add, prompt_tokens_, shape_.heads * shape_.v_dim, wide()},
                    {output, partial},
                    {output}});
  }

  // Each device then has whole sequences for some of the heads, and as much of the cache as before.
  void trade_tokens_for_heads() {
    const double tokens = as_double(prompt_tokens_);
    const Use queries = prompted(local_.reads[0]);
    const Use traded =
        buffer(".traded",
               tokens * (product(shape_.heads, shape_.head_dim) + product(shape_.kv_heads, kv_width(shape_))),
               wide());
    add_collective("context_all_to_all", CollectiveKind::all_to_all, queries, traded);
    Attention whole = prompts_;
    whole.heads /= layout_.cp;
    whole.kv_heads /= layout_.cp;
    for (Sequences& each : whole.sequences)
      each = {each.count, each.q_len * layout_.cp, each.kv_len * layout_.cp};
    const Bytes element = local_.reads[1].bytes / keys_of(shape_);
    const Use attended = buffer(".traded_output", tokens * product(shape_.heads, shape_.v_dim), wide());
    Operator attending = local_;
    attending.attributes = whole;
    attending.reads[0] = {traded.tensor, queries.bytes};
    attending.reads[1].bytes = element * keys_of(whole);
    attending.writes = {attended};
    ops_.push_back(attending);
    add_collective("context_all_to_all", CollectiveKind::all_to_all, attended, prompted(local_.writes[0]));
    if (decodes_ == 0) return;
    Attention rest = shape_;
    std::erase_if(rest.sequences, [](const Sequences& each) { return each.q_len > 1; });
    ops_.push_back({local_.name,
                    local_.component,
                    rest,
                    {decoded(local_.reads[0]), {local_.reads[1].tensor, element * keys_of(rest)}},
                    {decoded(local_.writes[0])}});
  }

  OpGraph& graph_;
  const Operator& local_;
  const Layout& layout_;
  const Attention& shape_;
  Attention prompts_;
  Count prompt_tokens_ = 0;
  Count decodes_ = 0;
  std::vector<Operator> ops_;
};

}  // namespace

std::size_t attend_across(OpGraph& graph, Segment& segment, std::size_t position, const Layout& layout) {
  const auto at = segment.ops.begin() + static_cast<std::ptrdiff_t>(position);
  const std::vector<Operator> ops = Across(graph, *at, layout).operators();
  segment.ops.insert(segment.ops.erase(at), ops.begin(), ops.end());
  return position + ops.size() - 1;
}

}  // namespace tilesim
