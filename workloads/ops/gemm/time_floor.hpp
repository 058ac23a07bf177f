// A time that a mapping of a GEMM cannot beat by the closed form. Most are ruled out by it, undeclared.
#pragma once

#include "hw_models/kernel/closed_form.hpp"
#include "workloads/ops/gemm/gemm_menu.hpp"

namespace tilesim {

// Both floors count the launches and the price of the traffic, and take every reload to hit.
class TimeFloor {
 public:
  TimeFloor(const GemmKernel& gemm, const Residency& residency, const Device& device);

  // Of tiles whose loops are not yet divided, by the busiest resource of the busiest core.
  struct Roofline {
    Seconds whole;  // if each tile is a block
    Seconds even;   // if they are cut to even out the cores, before what joining the parts takes
  };
  Roofline roofline(const Outline& tiles) const;
  Seconds of(const SplitReduction& reduction) const;
  Seconds of(const GemmMenu::Tile& tile) const;
  // Tighter and dearer: the closed form itself, of a block that does no more than the outline says. It leaves
  // out main memory's queues if it reaches `limit` without them.
  Seconds pipelined(const Outline& outline, Seconds limit = kNever) const;

 private:
  TimeFloor(const Kernel& ideal, const GemmKernel& gemm, const Residency& residency, const Device& device);

  // What the reloads make of the shared levels.
  struct Loads {
    Bytes requested;
    double first;    // the share of those that are not reloads
    Seconds memory;  // main memory's time
    Seconds busiest;
    Seconds around;  // the launch, and the price of the traffic
  };
  Loads loads_of(const Outline& outline, Seconds write_back, double first_wave) const;

  const GemmKernel& gemm_;
  const Hardware& hardware_;
  Rates rates_;
  std::size_t memory_;
  bool reloads_known_;
  BlockCost ideal_;  // of the whole GEMM as one iteration, with every byte moved once
  Bytes requested_;
  Bytes missed_;
  Seconds memory_time_;  // of the reads
  Seconds write_back_;
  Seconds closing_;       // of one FLOP of an epilogue
  Seconds near_latency_;  // of the first shared level
  Seconds far_latency_;   // and what misses add to it
  Seconds fixed_;         // a launch, and the price of moving each byte once
  Seconds round_trip_;
  Seconds reduction_;     // the least that a second launch adds
  Seconds reload_price_;  // of a byte
  Seconds partial_cost_;  // of a byte, to that launch and in price
};

}  // namespace tilesim
