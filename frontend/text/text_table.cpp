#include "frontend/text/text_table.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace tilesim {

std::string wrapped(std::string_view text, std::size_t margin) {
  std::string out;
  std::size_t column = margin;
  for (const std::string& word : split(printable(text), ' ')) {
    if (!out.empty()) {
      const bool breaks = column + 1 + word.size() > kLineWidth;
      out += breaks ? '\n' + std::string(margin, ' ') : " ";
      column = breaks ? margin : column + 1;
    }
    out += word;
    column += word.size();
  }
  return out + '\n';
}

std::string elided(const std::string& name, std::size_t longest) {
  if (name.size() <= longest) return name;
  const std::size_t head = longest / 3;
  return name.substr(0, head) + ".." + name.substr(name.size() - (longest - head - 2));
}

TextTable::TextTable(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_.push_back(heading.starts_with('>'));
    if (right_.back()) heading.erase(0, 1);
  }
  wraps_ = std::ranges::all_of(headings, &std::string::empty);
  if (wraps_) return;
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
    const std::size_t start = out.size();
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (row.empty()) {
        out.append(widths[i], '-').append(kGap, ' ');
        continue;
      }
      if (wraps_ && i + 1 == widths.size()) {
        out += wrapped(row[i], out.size() - start);
        continue;
      }
      const std::size_t padding = widths[i] - row[i].size();
      out.append(right_[i] ? padding : 0, ' ').append(row[i]).append((right_[i] ? 0 : padding) + kGap, ' ');
    }
    out.resize(out.find_last_not_of(" \n") + 1);
    out += '\n';
  }
  return out;
}

}  // namespace tilesim
