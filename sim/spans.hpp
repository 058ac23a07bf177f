// When each task ran.
#pragma once

#include <array>
#include <vector>

#include "sim/engine.hpp"

namespace tilesim::sim {

struct Span {
  Ticks start = 0;
  Ticks end = 0;
};

inline std::vector<Span> run_for_spans(const TaskGraph& graph) {
  struct Recorder : Observer {
    std::vector<Span> spans;
    void started(TaskId task, Ticks now) override { spans[task].start = now; }
    void finished(TaskId task, Ticks now, ResourceId /*limit*/) override { spans[task].end = now; }
  } recorder;
  recorder.spans.resize(graph.tasks().size());
  run(graph, std::array<Observer*, 1>{&recorder});
  return std::move(recorder.spans);
}

}  // namespace tilesim::sim
