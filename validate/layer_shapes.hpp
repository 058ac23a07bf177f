// One layer of a model as rows that tilesim-probe can time.
#pragma once

#include "workloads/run/run.hpp"

namespace tilesim {

// The probe's two stacks: NVIDIA's libraries, and its own kernels.
enum class ProbeStack { libraries, probe };
constexpr auto names_of(ProbeStack /*unused*/) { return names("cuda-libraries", "probe"); }

struct LayerShapes {
  std::string csv;                    // in the measurement format, without times
  std::vector<std::string> left_out;  // "kv_write: the probe has no such kernel on its own"
};

// A row for each operator, unfused, on each stack that has it (or on `only`), then the whole layer. Without
// `hardware`, a 16-bit format that nobody chose is left to the probe. Throws InputError if no row remains.
LayerShapes layer_shapes(const Run& run, const std::optional<Hardware>& hardware,
                         std::optional<ProbeStack> only);

}  // namespace tilesim
