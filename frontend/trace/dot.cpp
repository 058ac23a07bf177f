#include "frontend/trace/dot.hpp"

#include "frontend/json/json.hpp"

namespace tilesim {
namespace {

// Backslashes and ampersands begin escapes in a label, and dot's scanner has a longest string.
std::string dot_label(const Dot::Lines& lines) {
  constexpr std::size_t kLongestLine = 240;
  std::string label;
  for (const std::string& line : lines) {
    if (!label.empty()) label += "\\n";
    const Json cut = line.size() > kLongestLine ? line.substr(0, kLongestLine) + "..." : line;
    for (const char letter : Json::parse(dump(cut)).get<std::string>()) {  // now valid UTF-8
      if (letter == '"' || letter == '\\') label += '\\';
      label += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
      if (letter == '&') label += "amp;";
    }
  }
  return fmt::format("label=\"{}\"", label);
}

// The critical path is heavy as well as orange, for readers who cannot tell the colour.
std::string dot_look(Dot::Look look, std::string_view style) {
  constexpr std::array kStrokes{"solid", "dashed", "dotted"};
  return fmt::format(
      R"(style="{}{}"{}{}{})", kStrokes.at(static_cast<std::size_t>(look.stroke)), style,
      look.critical ? R"( class="critical" color="#d55e00" penwidth=2.2 fillcolor="#fdeee3")" : "",
      look.several ? " shape=box3d" : "", look.backward ? " constraint=false" : "");
}

}  // namespace

Dot::Dot(const Lines& title)
    : text_(fmt::format(
          "digraph tilesim {{\n"
          "graph [{} labelloc=t fontname=Helvetica fontsize=14 ranksep=0.25 nodesep=0.25 pad=0.2]\n"

          "node [shape=box fontname=Helvetica fontsize=10 color=\"#666666\" fillcolor=white]\n"
          "edge [fontname=Helvetica fontsize=9 color=\"#666666\" arrowsize=0.7]\n",
          dot_label(title))) {}

void Dot::open_cluster(const Lines& label) {
  text_ += fmt::format(
      "subgraph cluster_{0} {{\n"
      "graph [{1}  labeljust=l fontsize=11 style=rounded color=\"#999999\"]\n",
      clusters_++, dot_label(label));
}

void Dot::close_cluster() { text_ += "}\n"; }

Dot::Node Dot::node(const Lines& label, Look look) {
  text_ += fmt::format("n{} [{} {}]\n", nodes_, dot_label(label), dot_look(look, ",filled"));
  return nodes_++;
}

void Dot::edge(Node from, Node to, const Lines& label, Look look) {
  edges_ += fmt::format("n{} -> n{} [{} {}]\n", from, to, dot_label(label), dot_look(look, ""));
}

void Dot::keep_above(Node upper, Node lower) {
  edges_ += fmt::format("n{} -> n{} [style=invis]\n", upper, lower);
}

std::string Dot::finish() { return text_ + edges_ + "}\n"; }

}  // namespace tilesim
