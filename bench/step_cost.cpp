// Prints the CPU time, in seconds, of a step of unequal sequences once its kernels are cached.
#include "workloads/run/step_cost.hpp"

#include <ctime>
#include <random>

#include "validate/harness/benchmark.hpp"
#include "workloads/run/answer.hpp"

using namespace tilesim;

// Its arguments are a model, a device and the number of sequences.
int main(int count, char** arguments) try {
  constexpr int kSteps = 2000;
  if (count != 4) throw InputError("needs MODEL HARDWARE SEQUENCES");
  const Answer prepared = prepare({.hardware = arguments[2], .model = arguments[1]}, open_sources());
  StepCost cost(prepared.run, prepared.setup);
  std::mt19937 random(1);
  std::vector<Sequences> batch(static_cast<std::size_t>(parse_count(arguments[3])));
  for (Sequences& sequence : batch)
    sequence = {1, 1, std::uniform_int_distribution<Count>(100, 2000)(random)};
  cost(batch);
  const std::clock_t start = std::clock();
  for (int step = 0; step < kSteps; ++step) {
    // As in a server, every context grows, so no step is the one before.
    for (Sequences& sequence : batch) sequence.kv_len = sequence.kv_len < 2000 ? sequence.kv_len + 1 : 100;
    cost(batch);
  }
  fmt::print("{}\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kSteps);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
