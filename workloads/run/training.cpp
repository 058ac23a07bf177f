#include "workloads/run/training.hpp"

namespace tilesim {

void add_fields(Fields& fields, Training& training, Layout& layout) {
  fields.add("zero", training.zero, {0, 3},
             "ZeRO stage: 1 shards the optimizer's state, 2 the gradients too, 3 the weights too (FSDP)");
  fields.add("recompute", training.recompute,
             "activation recomputation (checkpointing): none, selective (attention's scores) or full");
  fields.add({"sequence_parallel",
              "sequence parallelism, on or off: splits norms and residual adds by token over the tp devices",
              [&layout](std::string_view text) { layout.sequence_parallel = parse_flag(text); },
              [&layout] { return std::string(layout.sequence_parallel ? "on" : "off"); }});
  fields.add("optimizer", training.optimizer,
             "the optimizer: adamw, with FP32 master weights and moments, or sgd");
  fields.add("reduce_dtype", training.reduce_dtype, "format in which gradients are summed");
  fields.add("interleave", training.interleave, {1, 64},
             "virtual pipeline stages: chunks of the model on each pipeline stage");
  fields.add("train_tokens", training.tokens, {0, 1e20},
             "tokens in the whole training run, such as 15e12, to estimate its days and energy");
}

bool is_training_key(std::string_view key) {
  return std::ranges::count(names("zero", "recompute", "sequence_parallel", "optimizer", "reduce_dtype",
                                  "interleave", "train_tokens"),
                            key) > 0;
}

}  // namespace tilesim
