#include "frontend/text/text_table.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace tilesim {

TextTable::TextTable(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_.push_back(heading.starts_with('>'));
    if (right_.back()) heading.erase(0, 1);
  }
  if (std::ranges::all_of(headings, &std::string::empty)) return;
  add(std::move(headings));
  add_rule();
}

void TextTable::add(std::vector<std::string> cells) {
  cells.resize(right_.size());
  for (std::string& cell : cells) {
    cell = printable(cell);
    std::ranges::replace(cell, '\n', ' ');
  }
  rows_.push_back(std::move(cells));
}

void TextTable::add_rule() { rows_.emplace_back(); }

std::string TextTable::text() const {
  constexpr std::size_t kGap = 2;
  std::vector<std::size_t> widths(right_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string out;
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (row.empty()) {
        out.append(widths[i], '-').append(kGap, ' ');
        continue;
      }
      const std::size_t padding = widths[i] - row[i].size();
      out.append(right_[i] ? padding : 0, ' ').append(row[i]).append((right_[i] ? 0 : padding) + kGap, ' ');
    }
    out.resize(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  return out;
}

}  // namespace tilesim
