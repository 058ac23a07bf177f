// The time of any step, from simulated steps of nearby shapes. Each of those is simulated when it is first
// needed.
//
// A step's products and row kernels depend only on its tokens, so they come from a step with as many. Its
// attention comes from one step with its decodes, and from another with its prompts.
#pragma once

#include <span>

#include "serving/batch.hpp"
#include "serving/shape_grid.hpp"
#include "serving/step_parts.hpp"

namespace tilesim::serving {

struct StepTime {
  Seconds layers;  // with all that the stages of a pipeline divide among them
  Seconds head;    // with the drafter
  Seconds sends;
  double launches = 0;
  double attention_launches = 0;

  Seconds whole() const { return layers + head + sends; }
};

class StepTable {
  struct Point;

 public:
  // The shares of simulated steps that a mean rank's step is made of.
  struct Share {
    Point* point;
    StepPart first;
    StepPart last;
    double weight;
  };
  using Recipe = std::vector<Share>;

  // No step has more than `most_decodes` and `most_tokens`.
  StepTable(StepSimulator simulator, Count most_decodes, Count most_tokens);

  // Ranks move in lockstep, so the slowest sets the time. Batches that list their sequences are simulated as
  // they are.
  StepTime time_of(std::span<const Batch> ranks, Recipe& recipe);

  // Records that such a step has run so many times.
  static void charge(const Recipe& recipe, double steps);

  // What has been charged since the last call, by phase and part.
  Result take_charges(Result& typical);

  StepSimulator& simulator() { return simulator_; }

 private:
  struct Point {
    StepParts parts;
    EnumArray<StepPart, double> charged{};
  };
  using Shape =
      std::pair<bool, std::vector<std::array<Count, 3>>>;  // whether it only decodes, and its sequences
  using Sizes = ShapeGrid<Point>::Sizes;

  Point& point_at(const std::vector<Sequences>& batch, bool only_decodes);
  Point& decodes_at(const Sizes& sizes);
  Point& chunks_at(const Sizes& sizes);
  Point& tokens_at(const Sizes& sizes);
  template <class Use>
  void around_tokens(double prompt_tokens, double decodes, double context, const Use& use);

  StepSimulator simulator_;
  std::map<Shape, Point> points_;
  ShapeGrid<Point> by_tokens_;
  ShapeGrid<Point> by_decodes_;
  ShapeGrid<Point> by_contexts_;
  ShapeGrid<Point> by_chunks_;
};

}  // namespace tilesim::serving
