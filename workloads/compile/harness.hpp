// What calls a graph. This one is an engine, for which the graph is one step among endless others; validate/
// has the benchmarks'.
#pragma once

#include "hw_models/machine/program.hpp"
#include "workloads/compile/conditions.hpp"

namespace tilesim {

class Harness {
 public:
  virtual ~Harness() = default;

  virtual HostContext host_context(const OpGraph& graph, const Stack& stack, LaunchMode mode) const;
  // Leaves the caches as a segment finds them.
  virtual void prepare_caches(Residency& residency, const OpGraph& graph, const Segment& segment,
                              const Hardware& hardware, const Stack& stack, CacheState state) const;
  // Whether the segment starts from clean caches and nothing follows it, so that what it leaves dirty is
  // never written back.
  virtual bool runs_once(const Segment& /*segment*/, const Stack& /*stack*/,
                         const Conditions& /*conditions*/) const {
    return false;
  }
};

const Harness& harness_of(const Conditions& conditions);

}  // namespace tilesim
