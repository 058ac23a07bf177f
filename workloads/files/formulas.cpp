#include "workloads/files/formulas.hpp"

#include <algorithm>

#include "workloads/ops/interface/file_limits.hpp"

namespace tilesim::files {
namespace {

using NamedSizes = std::map<std::string, Count, std::less<>>;

double sum_of_products(std::string_view formula, const NamedSizes& sizes) {
  double sum = 0;
  for (const std::string& term : split(formula, '+')) {
    double all = 1;
    for (const std::string& factor : split(term, '*')) {
      const auto size = sizes.find(factor);
      all *= size == sizes.end() ? parse_number(factor) : as_double(size->second);
    }
    sum += all;
  }
  if (!std::isfinite(sum)) throw InputError("is too large");
  return sum;
}

// A sum of products, or the smaller of two as min(A,B).
double value_of(std::string_view formula, const NamedSizes& sizes) {
  constexpr std::string_view kOpening = "min(";
  if (!formula.starts_with(kOpening) || !formula.ends_with(')')) return sum_of_products(formula, sizes);
  formula.remove_prefix(kOpening.size());
  formula.remove_suffix(1);
  const std::vector<std::string> sums = split(formula, ',');
  if (sums.size() != 2 || sums[0].empty() || sums[1].empty()) throw InputError("min takes two sizes");
  return std::min(sum_of_products(sums[0], sizes), sum_of_products(sums[1], sizes));
}

// Names are text, whatever they begin with.
void work_out(Json& value, const NamedSizes& sizes, std::string_view key) {
  if (value.is_object()) {
    for (auto item = value.begin(); item != value.end(); ++item) work_out(item.value(), sizes, item.key());
  } else if (value.is_array()) {
    for (Json& item : value) work_out(item, sizes, key);
  } else if (value.is_string() &&
             std::ranges::count(names("name", "tensor", "reads", "writes", "notes"), key) == 0) {
    const std::string text = value.get<std::string>();
    if (text.starts_with('='))
      value = Written::of(
          at_place(fmt::format("{}: '{}'", key, text), [&] { return value_of(text.substr(1), sizes); }));
  }
}

}  // namespace

NamedSizes work_out_formulas(Json& file, const ModuleChoices& choices) {
  NamedSizes sizes;
  if (file.is_object() && file.contains("sizes")) {
    Entry given({file["sizes"], "sizes"});
    for (const char* name : {"batch", "seq"}) {
      if (const auto node = given.find(name)) sizes[name] = node->count(kExtent);
    }
    given.finish();
  }
  for (const auto& [name, asked] : {std::pair{"batch", choices.batch}, {"seq", choices.seq}}) {
    if (asked == 0) continue;
    if (!sizes.contains(name))
      throw InputError(
          "{}: is fixed in this module, or was exported so; export it with that dimension dynamic", name);
    sizes[name] = asked;
  }
  if (!sizes.empty()) work_out(file, sizes, "");
  return sizes;
}

}  // namespace tilesim::files
