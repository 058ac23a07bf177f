#include "study/spec/constraint.hpp"

#include <algorithm>
#include <cmath>

#include "support/unit_text.hpp"

namespace tilesim {
namespace {

template <Dimension D>
double count_of_unit(std::string_view text, Quantity<D> unit) {
  return parse_reading(text, {D}).value / unit.value;
}

// In the unit that the column's name ends with.
double parse_limit(std::string_view text, std::string_view column) {
  if (parse_leading_number(text).second.empty()) return parse_number(text);
  if (column.ends_with("_us")) return count_of_unit(text, microseconds(1));
  if (column.ends_with("_j")) return count_of_unit(text, Joules{1});
  if (column.ends_with("_w")) return count_of_unit(text, Watts{1});
  if (column.ends_with("_mm2")) return count_of_unit(text, Area{1});
  if (column.ends_with("_mhz")) return count_of_unit(text, Hertz{1e6});
  if (column.find("_bytes") != std::string_view::npos) return count_of_unit(text, Bytes{1});
  return parse_number(text);
}

}  // namespace

Constraint::Constraint(std::string_view text, const Columns& columns) : text_(trim(text)) {
  const std::size_t sign = text.find_first_of("<>=!");
  const std::string name = lower(trim(text.substr(0, sign)));
  const std::optional<std::size_t> found = find_column(columns, name);
  if (!found) {
    std::vector<std::string> known;
    for (const Column& column : columns) known.push_back(column.name);
    throw unknown_name("column", name, known);
  }
  column_ = *found;
  const CellType type = columns[column_].type;
  if (type == CellType::text) throw InputError("{} is not a column of numbers", name);
  if (sign == std::string_view::npos) {
    if (type != CellType::flag) throw InputError("needs a limit, as in '{}<=100'", name);
    return;
  }
  const std::size_t end = std::min(text.find_first_not_of("<>=!", sign), text.size());
  relation_ = text.substr(sign, end - sign);
  if (std::ranges::count(names("<", "<=", "=", "==", ">=", ">"), relation_) == 0)
    throw InputError("'{}' is none of <, <=, =, >= and >", relation_);
  limit_ =
      type == CellType::flag ? double(parse_flag(text.substr(end))) : parse_limit(text.substr(end), name);
  if (!std::isfinite(limit_)) throw InputError("its limit is too large");
}

double Constraint::excess_in(const Row& row) const {
  if (met_by(row)) return 0;
  const std::optional<double> value = number_in(row[column_]);
  return value && limit_ != 0 ? std::abs(*value / limit_ - 1) : 1;
}

bool Constraint::met_by(const Row& row) const {
  // A preset's parts add up to its die only to the last digit or so.
  constexpr double kSlack = 1e-12;
  const std::optional<double> value = number_in(row[column_]);
  if (!value) return false;
  if (std::abs(*value - limit_) <= kSlack * std::abs(limit_)) return relation_.ends_with('=');
  return relation_.starts_with(*value < limit_ ? '<' : '>');
}

}  // namespace tilesim
