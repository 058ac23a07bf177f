// Simulations from one line of words, and seeded draws that are the same with every standard library.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

#include "catch.hpp"
#include "validate/harness/benchmark.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/run/answer.hpp"
#include "workloads/run/setup.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {

struct Simulated {
  Setup setup;
  Run run;
  Outcome outcome;
  std::vector<std::string> warnings;
  std::shared_ptr<const Workload> workload;

  const Hardware& hardware() const { return setup.device.hardware; }
  Capacity capacity() const { return workload->capacity(hardware(), setup.stack); }
  Count max_batch() const {
    return headroom_of(workload->run(), hardware(), setup.stack).max_batch(capacity().use);
  }
  const Metrics& total() const { return outcome.result.total; }
  const std::vector<OpResult>& ops() const { return outcome.result.ops; }
  double us() const { return in_microseconds(total().time); }
  std::string bound() const { return std::string(total().bound(hardware())); }
  double hbm() const { return total().traffic(hardware().main_level()).value; }
  double hbm_reads() const { return total().reads[hardware().main_level()].value; }
  double hbm_writes() const { return total().writes[hardware().main_level()].value; }
  double l2() const { return total().traffic(2).value; }

  const OpResult& op(std::string_view name) const {
    const auto found = std::ranges::find(ops(), name, &OpResult::name);
    if (found == ops().end()) throw std::logic_error("no operator " + std::string(name));
    return *found;
  }
  const Operator& timed_op() const {
    return workload->passes().front().step.micro_batches.front().graphs.front().segments.back().ops.back();
  }
  // The tiled kernel of a single operator.
  const KernelResult& kernel() const {
    for (const KernelResult& one : op(run.op).kernels) {
      if (one.mapping.tile_m > 0) return one;
    }
    throw std::logic_error("no tiled kernel");
  }
};

// "gemm hw=a100 m=512 n=4096 k=4096 l2.capacity=x2": the op, then any keys that a user could give.
inline Simulated simulate_words(std::string_view line) {
  const std::vector<std::string> words = split(line, ' ');
  RunSpec spec;
  if (words.front() == "layer") spec.layer = true;
  if (words.front() == "generate") spec.change("phase", "generate");
  if (!runs_model(words.front())) spec.op = words.front();
  for (const std::string& word : std::span(words).subspan(1)) {
    if (word.empty()) continue;
    const auto [key, value] = parse_setting(word);
    spec.change(key, value);
  }
  Answer answer = prepare(spec, open_sources());
  const auto workload = std::make_shared<Workload>(answer.run, answer.setup);
  Outcome outcome = workload->simulate(answer.setup.device, answer.setup.stack);
  return {std::move(answer.setup), workload->run(), std::move(outcome), workload->warnings(), workload};
}

template <class... Args>
Simulated sim_of(fmt::format_string<Args...> format, Args&&... args) {
  return simulate_words(fmt::format(format, std::forward<Args>(args)...));
}

inline Approx within(double percent, double value) { return Approx(value).epsilon(percent / 100).scale(0); }

// One of each generation's way of running a kernel.
inline constexpr std::array kGenerations{"a100", "l40s", "h100", "b200"};

// A property runs on `few` seeds, or on those that TILESIM_SEEDS lists with commas.
inline std::vector<std::uint32_t> seeds(std::uint32_t few) {
  std::vector<std::uint32_t> all;
  if (const char* listed = std::getenv("TILESIM_SEEDS")) {
    for (const std::string& word : split(listed, ','))
      all.push_back(static_cast<std::uint32_t>(parse_count(word)));
    return all;
  }
  for (std::uint32_t seed = 1; seed <= few; ++seed) all.push_back(seed);
  return all;
}

class Draws {
 public:
  explicit Draws(std::uint32_t seed) : bits_(seed) {}

  double unit() { return static_cast<double>(bits_()) / 0x1p32; }
  // Every doubling is as likely as any other.
  Count size(Count low, Count high) {
    return std::llround(as_double(low) * std::pow(as_double(high) / as_double(low), unit()));
  }
  Count one_of(std::initializer_list<Count> choices) { return choices.begin()[bits_() % choices.size()]; }

  // The order in which a call's arguments are evaluated is open, so each draw has its own statement.
  std::string gemm(Count largest) {
    const Count m = size(1, largest);
    const Count n = 64 * size(4, largest / 32);
    const Count k = 64 * size(4, largest / 32);
    return fmt::format("gemm m={} n={} k={}", m, n, k);
  }
  std::string prefill(Count longest) {
    const Count length = size(64, longest);
    return fmt::format("attention q_len={0} kv_len={0} {1}", length, heads(2));
  }
  std::string decode(Count longest) {
    const Count length = size(128, longest);
    return fmt::format("attention q_len=1 kv_len={} {}", length, heads(64));
  }
  std::string rows(Count most) {
    constexpr std::array kOps{"rmsnorm", "layernorm", "softmax", "gelu", "silu_mul", "add", "rope"};
    const char* op = kOps[bits_() % kOps.size()];
    const Count height = size(1, most);
    return fmt::format("{} rows={} cols={}", op, height, 128 * size(4, 96));
  }

 private:
  std::string heads(Count largest_batch) {
    const Count batch = size(1, largest_batch);
    const Count kv_heads = one_of({1, 2, 4, 8});
    const Count group = one_of({1, 4, 8});
    return fmt::format("batch={} heads={} kv_heads={} head_dim={}", batch, kv_heads * group, kv_heads,
                       one_of({64, 128}));
  }

  std::mt19937 bits_;
};

}  // namespace tilesim
