#include "frontend/report/markup.hpp"

#include <fmt/core.h>

#include <cmath>

#include "support/text.hpp"

namespace tilesim::report {

Attribute::Attribute(Literal key, double pixels)
    : name(key), value(fmt::format("{}", std::round(10 * pixels) / 10)) {}

Markup::Markup(std::string_view text) {
  for (const char letter : printable(text)) {
    if (letter == '<' || letter == '>' || letter == '&' || letter == '"') {
      source_ += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      source_ += letter;
    }
  }
}

Markup Markup::verbatim(Literal source) {
  Markup markup;
  markup.source_ = source.text;
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  source_ += more.source_;
  return *this;
}

Markup operator+(Markup first, const Markup& second) {
  first += second;
  return first;
}

Markup element(Literal name, const Attributes& attributes, const Markup& content) {
  Markup markup;
  std::string& source = markup.source_;
  source.append("<").append(name.text);
  for (const Attribute& attribute : attributes)
    source += fmt::format(" {}=\"{}\"", attribute.name.text, Markup(attribute.value).source_);
  source.append(">").append(content.source_).append("</").append(name.text).append(">");
  return markup;
}

Markup element(Literal name, const Markup& content) { return element(name, {}, content); }

Markup styled(Literal name, std::string_view style, const Markup& content) {
  return element(name, {{"class", style}}, content);
}

}  // namespace tilesim::report
