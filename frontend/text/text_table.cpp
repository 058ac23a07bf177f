#include "frontend/text/text_table.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "support/text.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kColumnGap = 2;

bool is_unit(std::string_view word) {
  constexpr std::array kUnits{"ns", "us", "ms", "s", "B",  "kB", "MB",
                              "GB", "TB", "mJ", "J", "kJ", "W",  "MHz"};
  return std::ranges::count(kUnits, word.substr(0, word.find_first_of(",.;:)"))) > 0;
}

// A unit stays with its number.
std::vector<std::string> unbroken_words(std::string_view text) {
  std::vector<std::string> words;
  for (const std::string& word : split(printable(text), ' ')) {
    if (!words.empty() && is_unit(word)) {
      words.back() += ' ' + word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

// The most even halves, cut after a space, an underscore or a dot. The first is empty if there is none.
std::pair<std::string, std::string> halves_of(const std::string& heading) {
  const auto longer_half = [&](std::size_t cut) { return std::max(cut, heading.size() - cut); };
  std::size_t best = 0;
  for (std::size_t cut = 1; cut < heading.size(); ++cut) {
    const char before = heading[cut - 1];
    const bool ends_word = before == ' ' || before == '_' || (before == '.' && heading[cut] > '9');
    if (ends_word && longer_half(cut) < longer_half(best)) best = cut;
  }
  return {std::string(trim(heading.substr(0, best))), heading.substr(best)};
}

}  // namespace

std::string wrapped(std::string_view text, std::size_t margin) {
  std::string out;
  std::size_t column = margin;
  for (const std::string& word : unbroken_words(text)) {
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
  if (const std::size_t colons = name.find("::"); colons != std::string::npos)
    return elided(name.substr(colons + 2), longest);
  const std::size_t head = longest / 3;
  return name.substr(0, head) + ".." + name.substr(name.size() - (longest - head - 2));
}

TextTable::TextTable(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_.push_back(heading.starts_with('>'));
    if (right_.back()) heading.erase(0, 1);
  }
  headed_ = !std::ranges::all_of(headings, &std::string::empty);
  if (!headed_) return;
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

std::vector<std::size_t> TextTable::widths() const {
  std::vector<std::size_t> widths(right_.size());
  for (const Cells& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  return widths;
}

std::size_t TextTable::width() const {
  const std::vector<std::size_t> each = widths();
  return std::accumulate(each.begin(), each.end(), kColumnGap * (each.size() - 1));
}

// Those that save most come first, and no more are folded than need be.
TextTable TextTable::with_headings_folded() const {
  if (!headed_) return *this;
  const auto fold = [&](TextTable& table, std::size_t i) {
    std::tie(table.rows_[0][i], table.rows_[1][i]) = halves_of(rows_[0][i]);
  };
  TextTable some = *this;
  some.rows_.emplace(some.rows_.begin(), right_.size());
  TextTable all = some;
  for (std::size_t i = 0; i < right_.size(); ++i) fold(all, i);
  std::vector<std::size_t> savings = widths();
  std::ranges::transform(savings, all.widths(), savings.begin(), std::minus{});
  while (some.width() > std::max(kLineWidth, all.width())) {
    const auto most = std::ranges::max_element(savings);
    fold(some, static_cast<std::size_t>(most - savings.begin()));
    *most = 0;
  }
  return some.width() < width() ? some : *this;
}

std::string TextTable::lines(const std::vector<std::size_t>& columns,
                             const std::vector<std::size_t>& widths) const {
  std::string out;
  for (const Cells& row : rows_) {
    std::string line;
    for (const std::size_t i : columns) {
      if (row.empty()) {
        line.append(widths[i], '-');
      } else if (row[i].size() > widths[i]) {
        line += wrapped(row[i], line.size());
      } else {
        const std::string padding(widths[i] - row[i].size(), ' ');
        line += right_[i] ? padding + row[i] : row[i] + padding;
      }
      line.append(kColumnGap, ' ');
    }
    line.resize(line.find_last_not_of(" \n") + 1);
    // A table below may have none of the folded headings.
    if (!line.empty() || &row != rows_.data()) out += line + '\n';
  }
  return out;
}

std::string TextTable::unfitted_text() const {
  std::vector<std::size_t> columns(right_.size());
  std::iota(columns.begin(), columns.end(), 0);
  return lines(columns, widths());
}

std::string TextTable::text() const {
  constexpr std::size_t kLeastToWrap = 24;
  if (width() <= kLineWidth) return unfitted_text();
  const TextTable table = with_headings_folded();
  std::vector<std::size_t> each = table.widths();
  std::string out;
  std::vector<std::size_t> columns{0};
  for (std::size_t i = 1, margin = each.front() + kColumnGap; i < each.size(); ++i) {
    const bool wraps = i + 1 == each.size() && !right_[i] && each[i] > kLeastToWrap;
    if (columns.size() > 1 && margin + (wraps ? kLeastToWrap : each[i]) > kLineWidth) {
      out += table.lines(columns, each) + '\n';
      columns.resize(1);
      margin = each.front() + kColumnGap;
    }
    if (wraps && margin < kLineWidth) each[i] = std::min(each[i], kLineWidth - margin);
    margin += each[i] + kColumnGap;
    columns.push_back(i);
  }
  return out + table.lines(columns, each);
}

}  // namespace tilesim
