#include "workloads/run/training.hpp"

namespace tilesim {

void add_fields(Fields& fields, Training& training, Layout& layout) {
  fields.add("zero", training.zero, {0, 3},
             "what replicas shard: 1 the optimizer's state, 2 gradients too, 3 weights too, as FSDP does");
  fields.add("recompute", training.recompute, "none; selective, for attention's scores; or full");
  fields.add({"sequence_parallel", "on divides norms and residual adds by token among tp",
              [&layout](std::string_view text) { layout.sequence_parallel = parse_flag(text); },
              [&layout] { return std::string(layout.sequence_parallel ? "on" : "off"); }});
  fields.add("optimizer", training.optimizer, "adamw, with FP32 master weights and moments, or sgd");
  fields.add("reduce_dtype", training.reduce_dtype, "format in which gradients are summed");
  fields.add("interleave", training.interleave, {1, 64}, "chunks of the model on each pipeline stage");
  fields.add("train_tokens", training.tokens, {0, 1e20},
             "of the whole course, such as 15e12, for its days and energy");
}

bool is_training_key(std::string_view key) {
  return std::ranges::count(names("zero", "recompute", "sequence_parallel", "optimizer", "reduce_dtype",
                                  "interleave", "train_tokens"),
                            key) > 0;
}

}  // namespace tilesim
