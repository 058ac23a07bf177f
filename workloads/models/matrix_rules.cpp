#include "workloads/models/matrix_rules.hpp"

#include "support/fields.hpp"

namespace tilesim {
namespace {

Fields options_of(Scheme& scheme) {
  Fields fields;
  fields.add("activations", scheme.activations, "");
  fields.add("group", scheme.group, {0, limits::kWidth}, "");
  fields.add("zero_point", scheme.zero_point, "");
  fields.add("scale_bits", scheme.scale_bits, {1, 64}, "");
  return fields;
}

MatrixRule parse_rule(std::string_view text) {
  const std::vector<std::string> parts = split(text, ':');
  const auto [target, format] = parse_setting(parts.empty() ? "" : parts.front());
  const std::size_t at = target.find('@');
  MatrixRule rule{parse_name<Matrix>(target.substr(0, at), "matrix")};
  if (at != std::string::npos) {
    const std::string layers = target.substr(at + 1);
    const std::size_t dash = layers.find('-');
    rule.first = parse_count(layers.substr(0, dash));
    const Count last = dash == std::string::npos ? rule.first : parse_count(layers.substr(dash + 1));
    if (last < rule.first || last > limits::kLayers)
      throw InputError("'{}' is not a range of layers", layers);
    if (!module_of(rule.matrix)) throw InputError("the {} belongs to no layer", name_of(rule.matrix));
    rule.end = last + 1;
  }
  if (lower(format) != "none") rule.scheme.weights = parse_name<DType>(format, "format");
  const Fields options = options_of(rule.scheme);
  for (std::size_t next = 1; next < parts.size(); ++next) {
    const Setting option = parse_setting(parts[next]);
    options.set(option.first, option.second);
  }
  return rule;
}

std::string rule_text(MatrixRule rule) {
  std::string text(name_of(rule.matrix));
  if (rule.end <= limits::kLayers || rule.first > 0) {
    text += fmt::format("@{}", rule.first);
    if (rule.end > rule.first + 1) text += fmt::format("-{}", rule.end - 1);
  }
  text += fmt::format("={}", rule.scheme.weights ? name_of(*rule.scheme.weights) : "none");
  Scheme plain;
  const Fields usual = options_of(plain);
  const Fields own = options_of(rule.scheme);
  for (const Field& option : own.all()) {
    if (option.print() != usual.find(option.key)->print())
      text += fmt::format(":{}={}", option.key, option.print());
  }
  return text;
}

}  // namespace

std::vector<MatrixRule> parse_rules(const std::vector<std::string>& texts) {
  if (texts.size() > kMostMatrixRules) throw InputError("has over {} rules", kMostMatrixRules);
  std::vector<MatrixRule> rules;
  rules.reserve(texts.size());
  for (const std::string& text : texts) rules.push_back(at_place(text, [&] { return parse_rule(text); }));
  return rules;
}

std::vector<std::string> rule_texts(const std::vector<MatrixRule>& rules) {
  std::vector<std::string> texts(rules.size());
  std::ranges::transform(rules, texts.begin(), rule_text);
  return texts;
}

}  // namespace tilesim
