// Cells in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace tilesim {

// Of any text that is not a table's figures.
inline constexpr std::size_t kLineWidth = 100;

// Broken between words, with later lines indented by `margin`, at which the first is taken to start.
std::string wrapped(std::string_view text, std::size_t margin = 0);
// Without its middle, if it is longer.
std::string elided(const std::string& name, std::size_t longest);

class TextTable {
 public:
  // A heading that starts with '>' marks a column that is aligned right. Without headings, the last column
  // wraps.
  explicit TextTable(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  void add_rule();
  std::string text() const;

 private:
  std::vector<bool> right_;
  bool wraps_ = false;
  std::vector<std::vector<std::string>> rows_;  // an empty row is a rule
};

}  // namespace tilesim
