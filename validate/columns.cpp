#include "validate/columns.hpp"

#include <algorithm>
#include <map>

#include "support/spelling.hpp"
#include "workloads/run/run.hpp"

namespace tilesim {
namespace {

constexpr auto kGeometry =
    names("layers", "hidden", "heads", "kv_heads", "head_dim", "intermediate", "vocab");
constexpr auto kSetupNames = names("hardware", "stack", "stack_version", "system", "profile");
constexpr auto kOtherInputs = names("op", "model", "cores", "clock");
// Labels, what `predict` adds, and what `measure` records beside each time.
constexpr auto kRecords =
    names("operator", "note", "tilesim_note", "predicted_us", "expected_error_pct", "spread_pct", "samples",
          "measured_clock_mhz", "mean_clock_mhz", "device", "driver", "libraries");

// As Hugging Face's configs, the engines' flags and other benchmarks have them.
constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"hardware", "hw"},
    {"model", "model_name model_id"},
    {"latency_us", "time_us duration_us"},
    {"batch", "batch_size bs bsz num_seqs"},
    {"seq", "seq_len seq_length sequence_length input_len input_length in_len prompt_len prompt_length isl"},
    {"context", "context_len context_length prefix_len cached_tokens"},
    {"out_len", "output_len output_length max_new_tokens new_tokens gen_len osl"},
    {"q_len", "query_len query_length seq_len_q q_seq_len"},
    {"kv_len", "kv_length seq_len_k seq_len_kv kv_seq_len"},
    {"heads", "num_heads n_heads n_head num_attention_heads q_heads num_q_heads num_qo_heads"},
    {"kv_heads", "num_kv_heads n_kv_heads num_key_value_heads"},
    {"head_dim", "head_size d_head"},
    {"hidden", "hidden_size hidden_dim d_model"},
    {"intermediate", "intermediate_size inter_size ffn_dim ffn_hidden_size d_ff"},
    {"layers", "num_layers n_layers n_layer num_hidden_layers"},
    {"vocab", "vocab_size"},
    {"tokens", "num_tokens"},
    {"experts", "num_experts n_experts"},
    {"top_k", "num_experts_per_tok"},
    {"window", "window_size sliding_window"},
    {"causal", "is_causal"},
    {"dtype", "data_type precision torch_dtype"},
    {"kv_dtype", "kv_cache_dtype"},
    {"tp", "tp_size tensor_parallel tensor_parallel_size"},
    {"pp", "pp_size pipeline_parallel pipeline_parallel_size"},
    {"dp", "dp_size data_parallel data_parallel_size"},
    {"cp", "cp_size context_parallel context_parallel_size"},
    {"ep", "ep_size expert_parallel expert_parallel_size"},
    {"devices", "num_devices world_size"},
};

bool among(std::string_view word, std::span<const std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// "seqlen" and "SeqLen" are "seq_len".
std::string squeezed(std::string_view name) {
  std::string letters(name);
  std::erase(letters, '_');
  return letters;
}

// From every name of an input or a measurement to our own.
const std::map<std::string, std::string>& spellings() {
  static const std::map<std::string, std::string> all = [] {
    std::map<std::string, std::string> found;
    const auto add = [&](const auto& keys) {
      for (const auto& key : keys) found.emplace(key, key);
    };
    add(run_keys());
    add(kGeometry);
    add(kSetupNames);
    add(kOtherInputs);
    add(names_of(Measured{}));
    for (const auto& [key, others] : kOtherNames) {
      for (const std::string& other : split(others, ' ')) found.emplace(other, key);
    }
    return found;
  }();
  return all;
}

ColumnMeaning meaning_of(const std::string& column) {
  if (among(column, kRecords) || column.starts_with("predicted_") || column.find('.') != std::string::npos)
    return {column};
  const std::string letters = squeezed(column);
  for (const auto& [name, key] : spellings()) {
    if (squeezed(name) == letters) return {key};
  }
  for (const auto& [name, key] : spellings()) {
    const bool plural =
        name.size() > 2 && (column == name + 's' || column == name + "es" || column + 's' == name);
    if (plural || is_misspelling(column, name)) return {"", key};
  }
  return {};
}

}  // namespace

std::vector<ColumnMeaning> meanings_of(const CsvTable& table) {
  std::vector<ColumnMeaning> meanings;
  meanings.reserve(table.columns.size());
  for (const std::string& column : table.columns) meanings.push_back(meaning_of(column));
  return meanings;
}

bool is_geometry(std::string_view key) { return among(key, kGeometry); }
bool is_setup_name(std::string_view key) { return among(key, kSetupNames); }

bool is_missing(std::string_view cell) {
  return among(lower(cell),
               names("", "-", "--", "–", "—", "n/a", "#n/a", "na", "nan", "none", "null", "oom"));
}

}  // namespace tilesim
