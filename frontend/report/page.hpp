// The shell of a page, and its parts that are not pictures.
#pragma once

#include <functional>

#include "frontend/report/markup.hpp"

namespace tilesim::report {

// The whole file. Its policy forbids scripts and every request.
std::string page(std::string_view title, std::string_view lead, const Markup& body);

// Nothing, if there is no content.
Markup section(std::string_view heading, std::string_view caption, const Markup& content);
Markup folded(const Markup& summary, const Markup& content);
Markup note(const Markup& text);
Markup warning(const Markup& text);
// One of a row of headline figures, which go in a "cards".
Markup card(std::string_view name, const Markup& value, const Markup& detail = {});

// Drawn once for a page and once for a phone, because scaling a picture down would shrink its text.
constexpr double kWide = 920;
constexpr double kNarrow = 350;
Markup at_both_widths(const std::function<Markup(double width)>& draw);

class Table {
 public:
  // A heading that begins with '>' is of a column of numbers.
  explicit Table(const std::vector<std::string>& headings);
  void add(const std::vector<Markup>& cells, std::string_view style = "");
  // Nothing, if there are no rows.
  Markup markup() const;

 private:
  std::vector<bool> numeric_;
  Markup head_;
  Markup rows_;
};

}  // namespace tilesim::report
