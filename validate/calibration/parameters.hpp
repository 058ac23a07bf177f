// The values that a fit moves, and the figures of devices and stacks that each of them acts on.
#pragma once

#include <deque>
#include <map>

#include "workloads/run/setup.hpp"

namespace tilesim {

// What differs from chip to chip. The last two stand for how well a new chip's libraries feed its matrix
// units.
inline constexpr auto kChipKeys =
    names("memory.sustained", "memory.write_cost", "cache.sustained", "cache.usable", "cache.blocking",
          "launch.ramp", "launch.graph_gap", "launch.stream_gap", "power.matrix_energy", "power.dram_energy",
          "gemm.matrix_share", "prefill.matrix_share");

// Spreads a figure's bounds over all real numbers, so that equal steps matter about equally and none leaves
// them.
class Axis {
 public:
  explicit Axis(Bounds bounds);
  // From 0 at the lower bound to 1 at the upper.
  double position(double value) const;
  double value(double position) const;
  static double coordinate(double position);
  static double position_at(double coordinate);

 private:
  Bounds bounds_;
  double shift_;
};

// One number that a fit may write. It shifts the coordinate of every figure that it acts on.
struct Value {
  Subject subject;   // a profile or a stack
  std::string home;  // which of them
  std::string key;
  std::optional<Family> family;
  double pull = 1;  // towards no shift, against the usual
  double shift = 0;
  bool free = true;
  bool held = false;  // for now: it keeps its shift, and is not surveyed
};

// One figure of a rig.
struct Knob {
  Subject subject;
  std::string key;
  std::optional<Family> family;  // the only kernels that it can affect
  double* number;
  Axis axis;
  double start;
  std::vector<std::size_t> values;  // the most widely shared first

  bool of_links() const { return subject == Subject::profile && key.starts_with("link."); }
};

// A device with one stack, as some rows were measured on it.
struct Rig {
  Setup setup;
  std::vector<Knob> knobs = {};

  // Moves one knob, and what follows from it.
  void turn(const Knob& knob, double number);
};

class Parameters {
 public:
  Parameters() = default;
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  // The homes of the values that act on a figure, the most widely shared first. None leaves it as it is.
  using Homes = std::function<std::vector<std::string>(Subject, const std::string& key)>;
  // Throws InputError if the stack's `fit` names something that is no cost.
  void add_rig(Setup setup, const Homes& homes_of);

  // The sum of the shifts on a knob, up to and including that of `last`.
  double shift_of(const Knob& knob, std::optional<std::size_t> last = {}) const;
  double coordinate_of(const Knob& knob) const;
  // As a file would hold it.
  double number_of(std::size_t value) const;
  // Sets every knob from the values.
  void apply();
  void reset();

  std::deque<Rig> rigs;  // which stay in place, since their knobs point into them
  std::vector<Value> values;

 private:
  std::map<std::tuple<Subject, std::string, std::string>, std::size_t> indices_;
};

// Whether a list of beginnings, such as a profile's `held`, has one of this key.
bool begins_any(std::string_view key, const std::vector<std::string>& beginnings);

}  // namespace tilesim
