// Cells in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace tilesim {

inline constexpr std::size_t kLineWidth = 100;

// Broken between words, with later lines indented by `margin`, at which the first is taken to start.
std::string wrapped(std::string_view text, std::size_t margin = 0);
// If it is longer, without its namespace, and then without its middle.
std::string elided(const std::string& name, std::size_t longest);

class TextTable {
 public:
  // A heading that starts with '>' marks a column that is aligned right. All may be empty.
  explicit TextTable(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  void add_rule();
  // To keep within kLineWidth, headings take two lines. Then a last column of words wraps, and columns that
  // have no room go in a table below, beside the first.
  std::string text() const;
  // A row to a line, however long.
  std::string unfitted_text() const;
  // Of the unfitted text.
  std::size_t width() const;

 private:
  using Cells = std::vector<std::string>;  // none for a rule

  std::vector<std::size_t> widths() const;
  TextTable with_headings_folded() const;
  std::string lines(const std::vector<std::size_t>& columns, const std::vector<std::size_t>& widths) const;

  std::vector<bool> right_;
  std::vector<Cells> rows_;
  bool headed_ = false;
};

}  // namespace tilesim
