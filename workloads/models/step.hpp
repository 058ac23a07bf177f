// What a model is asked to do in one pass.
#pragma once

#include <optional>
#include <vector>

#include "workloads/models/model.hpp"
#include "workloads/ops/attention/attention.hpp"
#include "workloads/ops/moe/moe.hpp"

namespace tilesim {

enum class Logits { last, all, none };
constexpr auto names_of(Logits /*unused*/) { return names("last", "all", "none"); }

// Whether a windowed layer keeps only its window, or room for the whole context.
enum class KvReserve { window, full };
constexpr auto names_of(KvReserve /*unused*/) { return names("window", "full"); }

struct Step {
  Phase phase = Phase::prefill;
  Count batch = 1;
  Count seq = 1024;  // prefill: new tokens a sequence; decode: the context, the new token included
  Count context = 0;
  Count out_len = 128;
  std::vector<Sequences> requests;  // a mixed batch, in place of the figures above
  Count images = 0;                 // in each prompt
  Count image_size = 0;             // pixels a side; 0 for the model's own
  Count image_tokens = 0;           // that they add to `seq`, once the model is known

  std::optional<DType> dtype;
  std::optional<DType> weight_dtype;
  std::optional<DType> kv_dtype;
  Routing routing = Routing::uniform;
  AttentionAlgorithm attention = AttentionAlgorithm::flash;
  Count window = -1;  // on every layer; 0 for none, and -1 for the model's own
  KvReserve kv_reserve = KvReserve::window;
  std::shared_ptr<const AttentionPattern> pattern;  // on every layer without a window
  bool fusion = true;
  Logits logits = Logits::last;

  bool layer = false;      // one layer alone
  Count layer_index = -1;  // which; -1 for the commonest kind
};

inline Precision resolve_precision(const Model& model, const Step& step, const Hardware& hardware) {
  return resolve_precision(model.quantization, {step.dtype, step.weight_dtype, step.kv_dtype}, hardware);
}

}  // namespace tilesim
