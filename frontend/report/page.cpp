#include "frontend/report/page.hpp"

#include "frontend/report/palette.hpp"
#include "report_style.hpp"

namespace tilesim::report {

std::string page(std::string_view title, std::string_view lead, const Markup& body) {
  const Markup head = Markup::verbatim(R"(<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)") + element("title", title) +
                      element("style", Markup::verbatim(kStyleSheet));
  const Markup header = styled("p", "brand", "tilesim") + element("h1", title) + styled("p", "lead", lead);
  const Markup whole =
      element("head", head) +
      element("body", pattern_definitions() + element("header", header) + element("main", body));
  return (Markup::verbatim("<!DOCTYPE html>\n") + element("html", {{"lang", "en"}}, whole) + "\n").source();
}

Markup section(std::string_view heading, std::string_view caption, const Markup& content) {
  if (content.empty()) return {};
  return "\n" +
         element("section", element("h2", heading) + (caption.empty() ? Markup() : note(caption)) + content);
}

Markup folded(const Markup& summary, const Markup& content) {
  return element("details", element("summary", summary) + content);
}

Markup note(const Markup& text) { return styled("p", "note", text); }
Markup warning(const Markup& text) { return styled("p", "warning", element("b", "Warning: ") + text); }

Markup card(std::string_view name, const Markup& value, const Markup& detail) {
  return element("div", element("small", name) + element("b", value) + element("small", detail));
}

Markup at_both_widths(const std::function<Markup(double width)>& draw) {
  return styled("div", "wide", draw(kWide)) + styled("div", "narrow", draw(kNarrow));
}

Table::Table(const std::vector<std::string>& headings) {
  for (const std::string& heading : headings) {
    numeric_.push_back(heading.starts_with('>'));
    head_ += numeric_.back() ? styled("th", "n", heading.substr(1)) : element("th", heading);
  }
}

void Table::add(const std::vector<Markup>& cells, std::string_view style) {
  // On a phone, a longer text would push the figures out of sight.
  constexpr std::size_t kLongestUnwrapped = 24;
  Markup row;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const Markup& cell = cells[column];
    row += numeric_.at(column)                        ? styled("td", "n", cell)
           : cell.source().size() > kLongestUnwrapped ? styled("td", "long", cell)
                                                      : element("td", cell);
  }
  rows_ += style.empty() ? element("tr", row) : styled("tr", style, row);
}

Markup Table::markup() const {
  if (rows_.empty()) return {};
  return styled("div", "scroll",
                element("table", element("thead", element("tr", head_)) + element("tbody", rows_)));
}

}  // namespace tilesim::report
