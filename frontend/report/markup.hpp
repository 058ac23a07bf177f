// HTML and SVG. Any string that becomes Markup is escaped, so a user's name can only ever be text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilesim::report {

// Text that was fixed when the program was compiled. Nothing else is written unescaped.
struct Literal {
  consteval Literal(const char* fixed) : text(fixed) {}
  const char* text;
};

struct Attribute {
  Attribute(Literal key, std::string_view text) : name(key), value(text) {}
  Attribute(Literal key, double pixels);
  Literal name;
  std::string value;
};
using Attributes = std::vector<Attribute>;

class Markup {
 public:
  Markup() = default;
  Markup(std::string_view text);
  Markup(const std::string& text) : Markup(std::string_view(text)) {}
  Markup(const char* text) : Markup(std::string_view(text)) {}
  static Markup verbatim(Literal source);

  Markup& operator+=(const Markup& more);
  bool empty() const { return source_.empty(); }
  const std::string& source() const { return source_; }

  friend Markup element(Literal name, const Attributes& attributes, const Markup& content);

 private:
  std::string source_;
};

Markup operator+(Markup first, const Markup& second);
Markup element(Literal name, const Attributes& attributes, const Markup& content);
Markup element(Literal name, const Markup& content);
// An element of a class of the style sheet.
Markup styled(Literal name, std::string_view style, const Markup& content);

}  // namespace tilesim::report
