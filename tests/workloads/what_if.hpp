// Random workloads on random devices, and the changes of hardware that should only help them.
#pragma once

#include "hw_models/devices/hardware_file.hpp"
#include "running.hpp"

namespace tilesim {

// Far above what any of the draws can spend.
inline constexpr std::string_view kNoPowerLimit = "power.limit=1e12W";

class WhatIfs {
 public:
  explicit WhatIfs(std::uint32_t seed) : draws_(seed) {}

  struct Point {
    std::string words;
    std::vector<std::string> capacities;
    std::vector<std::string> rates;
  };

  // A workload on a preset, which two times in three has some of its figures changed.
  Point point(bool shards) {
    // The list is fixed, so that a new preset does not change every draw.
    const std::string preset =
        pick({"a10",     "a100-pcie-40gb", "a100-sxm-40gb", "a100-sxm-80gb", "a40",      "b200",   "b300",
              "gb200",   "gb300",          "h100-pcie",     "h100-sxm",      "h200-sxm", "l4",     "l40s",
              "mi210",   "mi300x",         "rtx-4090",      "rtx-pro-6000",  "t4",       "tpu-v3", "tpu-v4",
              "tpu-v5e", "tpu-v5p",        "tpu-v6e",       "v100-pcie"});
    const Hardware hardware = load_hardware(preset);
    Point drawn{workload(hardware, shards) + " hw=" + preset,
                {"registers.capacity", "smem.capacity"},
                {"clock", "matrix.rate", "vector.rate", "sfu.rate", "core.port", "link.bandwidth"}};
    for (const MemoryLevel& level : hardware.levels) {
      drawn.rates.push_back(level.name + ".bandwidth");
      if (level.kind == LevelKind::cache) drawn.capacities.push_back(level.name + ".capacity");
    }
    if (hardware.matrix.tensor_memory) drawn.capacities.emplace_back("matrix.tensor_memory");
    if (!hardware.core.sequential && draws_.unit() < 0.3)
      drawn.words += " stack=" + pick({"torch", "vllm", "trtllm", "sglang"});
    if (draws_.unit() < 1.0 / 3) return drawn;

    for (const std::string& key : drawn.capacities) {
      // A TPU's VMEM is so large that only a deep cut is felt.
      const double least = hardware.core.sequential && key == "smem.capacity" ? 1.0 / 32 : 0.25;
      if (draws_.unit() < 0.4) drawn.words += scaled(key, least, 4);
    }
    for (const std::string& key : drawn.rates) {
      if (draws_.unit() < 0.25) drawn.words += scaled(key, 0.4, 2.5);
    }
    if (draws_.unit() < 0.3) drawn.words += fmt::format(" cores={}", cores_near(hardware.cores));
    return drawn;
  }

  std::string more(const std::string& key) { return scaled(key, 1.05, 4); }

  std::string scaled(const std::string& key, double least, double most) {
    return fmt::format(" {}=x{:.2f}", key, least * std::pow(most / least, draws_.unit()));
  }

  std::string pick(const std::vector<std::string>& words) {
    return words[static_cast<std::size_t>(draws_.unit() * as_double(words.size()))];
  }

 private:
  Count cores_near(Count cores) { return draws_.size((cores + 1) / 2, 2 * cores); }

  std::string workload(const Hardware& hardware, bool shards) {
    const bool fp8 = hardware.on_matrix_unit(DType::fp8);
    const std::string format = pick({"", "", "", "", " weight_dtype=int4", fp8 ? " dtype=fp8" : ""});
    switch (draws_.one_of({0, 0, 1, 2, 3, 4, 5, 6, 6, 6})) {
      case 0: {
        const std::string shape = draws_.gemm(8192);
        return shape + (format.empty() ? pick({"", "", "", " batch=12", " dtype=fp32"}) : format);
      }
      case 1: {
        const std::string shape = draws_.prefill(8192);
        return shape + pick({"", "", "", " causal=0", " window=512", " attention=standard"});
      }
      case 2:
        return draws_.decode(32768);
      case 3:
        return draws_.rows(16384);
      case 4:
        return latent_attention();
      case 5: {
        const Count tokens = draws_.size(1, 4096);
        const Count experts = draws_.one_of({8, 64, 128});
        return fmt::format("moe tokens={} hidden=4096 intermediate={} experts={} top_k={}{}", tokens,
                           256 * draws_.size(3, 16), experts, experts == 8 ? 2 : 8, format);
      }
      default:
        return step(shards) + format;
    }
  }

  std::string latent_attention() {
    const bool decodes = draws_.unit() < 0.5;
    const Count length = draws_.size(128, 8192);
    const Count batch = draws_.size(1, decodes ? 128 : 2);
    return fmt::format(
        "mla batch={} q_len={} kv_len={} absorbed={:d} heads={} kv_lora_rank=512 qk_nope_dim=128 "
        "qk_rope_dim=64 v_dim=128",
        batch, decodes ? 1 : length, length, decodes, draws_.one_of({16, 64, 128}));
  }

  std::string step(bool shards) {
    const std::string op = pick({"layer", "step"});
    const std::string model = pick({"llama-3-8b", "llama-3-70b", "llama-3.2-1b", "gemma-2-9b", "mixtral-8x7b",
                                    "qwen3-30b-a3b", "deepseek-v2-lite"});
    const bool decodes = draws_.unit() < 0.5;
    const Count batch = draws_.size(1, decodes ? 128 : 4);
    const Count length = draws_.size(64, 8192);
    const std::string layout = pick({"", "", "", "", " tp=2", " tp=4"});
    return fmt::format("{} model={} phase={} batch={} seq={}{}", op, model, decodes ? "decode" : "prefill",
                       batch, length, shards ? layout : "");
  }

  Draws draws_;
};

}  // namespace tilesim
