// Simulations from one line of words, and seeded draws that are the same with every standard library.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>

#include "catch.hpp"
#include "workloads/jobs/setup.hpp"
#include "workloads/jobs/workload.hpp"
#include "workloads/model/model_file.hpp"

namespace tilesim {

struct Simulated {
  Setup setup;
  Job job;
  Outcome outcome;
  std::vector<std::string> warnings;
  std::shared_ptr<const Workload> workload;

  const Hardware& hardware() const { return setup.device.hardware; }
  Capacity capacity() const { return workload->capacity(hardware(), setup.stack); }
  Count max_batch() const {
    return headroom_of(workload->job(), hardware(), setup.stack).max_batch(capacity().use);
  }
  const Figures& total() const { return outcome.result.total; }
  const std::vector<OpResult>& ops() const { return outcome.result.ops; }
  double us() const { return in_microseconds(total().time); }
  std::string bound() const { return std::string(total().bound(hardware())); }
  double hbm() const { return total().traffic(hardware().main_level()).value; }
  double hbm_reads() const { return total().reads[hardware().main_level()].value; }
  double l2() const { return total().traffic(2).value; }

  const OpResult& op(std::string_view name) const {
    const auto found = std::ranges::find(ops(), name, &OpResult::name);
    if (found == ops().end()) throw std::logic_error("no operator " + std::string(name));
    return *found;
  }
  // The tiled kernel of a single operator.
  const KernelResult& kernel() const {
    for (const KernelResult& one : op(job.op).kernels) {
      if (one.mapping.tile_m > 0) return one;
    }
    throw std::logic_error("no tiled kernel");
  }
};

// "gemm hw=a100 m=512 n=4096 k=4096 l2.capacity=x2": the op, then its keys. A key with a dot is one of
// --set's, and OP:KEY is a pin.
inline Simulated simulate_words(std::string_view line) {
  const std::vector<std::string> words = split(line, ' ');
  Job job{.op = words.front()};
  const Fields fields = fields_of(job);
  SetupChoice choice;
  for (const std::string& word : std::span(words).subspan(1)) {
    if (word.empty()) continue;
    const auto [key, value] = parse_setting(word);
    if (key == "hw" || key == "stack" || key == "system") {
      (key == "hw" ? choice.hardware : key == "stack" ? choice.stack : choice.system) = value;
    } else if (key == "model") {
      job.model = load_model(value);
    } else if (const std::size_t colon = key.find(':'); colon != std::string::npos) {
      fields_of(job.conditions.pins[key.substr(0, colon)]).set(key.substr(colon + 1), value);
    } else if (key.find('.') != std::string::npos || key == "cores" || key == "clock") {
      choice.settings.emplace_back(key, value);
    } else {
      fields.set(key, value);
    }
  }
  if (job.model) change_model(*job.model, model_settings(choice.settings));
  Setup setup = load_setup(choice);
  const auto workload = std::make_shared<Workload>(job, setup);
  Outcome outcome = workload->run(setup.device, setup.stack);
  return {std::move(setup), workload->job(), std::move(outcome), workload->warnings(), workload};
}

template <class... Args>
Simulated sim_of(fmt::format_string<Args...> format, Args&&... args) {
  return simulate_words(fmt::format(format, std::forward<Args>(args)...));
}

inline Approx within(double percent, double value) { return Approx(value).epsilon(percent / 100).scale(0); }

// One of each generation's way of running a kernel.
inline constexpr std::array kGenerations{"a100", "l40s", "h100", "b200"};

class Draws {
 public:
  explicit Draws(std::uint32_t seed) : bits_(seed) {}

  double unit() { return static_cast<double>(bits_()) / 0x1p32; }
  // Every doubling is as likely as any other.
  Count size(Count low, Count high) {
    return std::llround(product(low) * std::pow(product(high) / product(low), unit()));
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
