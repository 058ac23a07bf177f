// Graphviz's language.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilesim {

class Dot {
 public:
  using Node = std::size_t;
  using Lines = std::vector<std::string>;  // of plain text, whatever they hold
  enum class Stroke { solid, dashed, dotted };
  struct Look {
    bool critical = false;
    Stroke stroke = Stroke::solid;
    bool several = false;   // a node that stands for many
    bool backward = false;  // an edge that has no say in the layout
  };

  explicit Dot(const Lines& title);
  void open_cluster(const Lines& label);
  void close_cluster();
  Node node(const Lines& label, Look look);
  void edge(Node from, Node to, const Lines& label, Look look);
  void keep_above(Node upper, Node lower);
  std::string finish();

 private:
  std::string text_;
  std::string edges_;  // outside every cluster, or they would pull their ends into it
  std::size_t nodes_ = 0;
  std::size_t clusters_ = 0;
};

}  // namespace tilesim
