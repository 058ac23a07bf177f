#include "support/fields.hpp"

#include <algorithm>
#include <cmath>
#include "support/limits.hpp"

namespace tilesim {
namespace {

std::string plain_text(double number) { return fmt::format("{:.15g}", number); }

template <class Print>
double checked(double value, Bounds bounds, const Print& print) {
  // A bound that was printed and read back may be off in its last digit.
  constexpr double kSlack = 1e-12;
  // Far under any real figure, and far above those whose reciprocals overflow.
  constexpr double kTiniest = 1e-30;
  if (!(value >= bounds.low * (1 - kSlack))) {
    throw InputError("must be at least {}, not {}", print(bounds.low), print(value));
  }
  if (value > bounds.high * (1 + kSlack)) {
    throw InputError("must be at most {}, not {}", print(bounds.high), print(value));
  }
  if (value > 0 && value < kTiniest) throw InputError("{} is too small; write 0 for none", print(value));
  return value == 0 ? 0 : value;  // without the sign of -0
}

Count checked_count(double value, Bounds bounds) { return std::llround(checked(value, bounds, plain_text)); }

std::string_view table_of(std::string_view key) {
  const std::size_t dot = key.rfind('.');
  return key.substr(0, dot == std::string_view::npos ? 0 : dot);
}

// A level's name is the user's, and may need quotes.
std::string toml_key(std::string_view dotted) {
  std::vector<std::string> parts = split(dotted, '.');
  for (std::string& part : parts) {
    if (part.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos)
      part = toml_string(part);
  }
  return join(parts, ".");
}

}  // namespace

std::optional<double> parse_scale(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('x') && !text.starts_with('X')) return std::nullopt;
  return parse_number(text.substr(1));
}

Fields::Fields(const Settings* only) : only_(only) {
  constexpr std::size_t kUsual = 128;
  fields_.reserve(only == nullptr ? kUsual : only->size());
}

Fields::Fields(const Fields& other) = default;
Fields::Fields(Fields&& other) noexcept = default;
Fields::~Fields() = default;

Fields& Fields::operator=(Fields other) noexcept {
  fields_ = std::move(other.fields_);
  only_ = other.only_;
  return *this;
}

bool Fields::wants(std::string_view beginning) const {
  return only_ == nullptr || std::ranges::any_of(*only_, [&](const Setting& setting) {
           return setting.first[0] == beginning[0] && setting.first.starts_with(beginning);
         });
}

void Fields::add(Field field) {
  if (wants(field.key)) fields_.push_back(std::move(field));
}

void Fields::add(std::string_view key, double& value, Bounds bounds, std::string_view meaning) {
  if (!wants(key)) return;
  const auto parse = [&value, bounds](std::string_view text) {
    const auto scale = parse_scale(text);
    value = checked(scale ? *scale * value : parse_number(text), bounds, plain_text);
  };
  add({std::string(key), meaning, parse, [&value] { return plain_text(value); }, false, &value, bounds});
}

void Fields::add(std::string_view key, Count& value, Bounds bounds, std::string_view meaning) {
  if (!wants(key)) return;
  const auto parse = [&value, bounds](std::string_view text) {
    const auto scale = parse_scale(text);
    value =
        checked_count(scale ? std::round(*scale * as_double(value)) : as_double(parse_count(text)), bounds);
  };
  add({std::string(key), meaning, parse, [&value] { return std::to_string(value); }, false});
}

void Fields::add(std::string_view key, std::vector<Count>& values, Bounds bounds, std::string_view meaning) {
  if (!wants(key)) return;
  const auto parse = [&values, bounds](std::string_view text) {
    text = trim(text);
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    if (static_cast<std::size_t>(std::ranges::count(text, ',')) >= limits::kListLength)
      throw InputError("lists over {} numbers", limits::kListLength);
    values.clear();
    for (const std::string& part : split(text, ','))
      values.push_back(checked_count(as_double(parse_count(part)), bounds));
  };
  const auto print = [&values] {
    std::vector<std::string> parts;
    parts.reserve(values.size());
    for (const Count value : values) parts.push_back(std::to_string(value));
    return '[' + join(parts, ", ") + ']';
  };
  add({std::string(key), meaning, parse, print, false});
}

void Fields::add(std::string_view key, bool& value, std::string_view meaning) {
  if (!wants(key)) return;
  add({std::string(key), meaning, [&value](std::string_view text) { value = parse_flag(text); },
       [&value] { return std::string(value ? "true" : "false"); }, false});
}

void Fields::add(std::string_view key, std::string& value, std::string_view meaning) {
  if (!wants(key)) return;
  add({std::string(key), meaning, [&value](std::string_view text) { value = text; },
       [&value] { return value; }});
}

void Fields::add_quantity(std::string_view key, double& value, Dimension dimension, Bounds bounds,
                          std::string_view meaning) {
  if (!wants(key)) return;
  const auto print = [dimension](double number) { return exact_text({number, dimension}); };
  const auto parse = [&value, dimension, bounds, print](std::string_view text) {
    const auto scale = parse_scale(text);
    value = checked(scale ? *scale * value : parse_reading(text, {dimension}).value, bounds, print);
  };
  add({std::string(key), meaning, parse, [&value, print] { return print(value); }, true, &value, bounds});
}

const Field* Fields::find(std::string_view key) const {
  const auto found = std::ranges::find(fields_, key, &Field::key);
  return found == fields_.end() ? nullptr : &*found;
}

bool Fields::lacks_some() const {
  return only_ != nullptr &&
         std::ranges::any_of(*only_, [&](const Setting& setting) { return find(setting.first) == nullptr; });
}

void Fields::set(std::string_view key, std::string_view text) const {
  if (const Field* field = find(key)) return at_place(key, [&] { field->parse(text); });
  std::vector<std::string> keys;
  keys.reserve(fields_.size());
  for (const Field& field : fields_) keys.push_back(field.key);
  throw unknown_name("key", key, keys);
}

void Fields::set(const Document& document) const {
  // Files mostly keep the order of the fields, so each search starts where the last one ended.
  auto next = fields_.begin();
  for (const Entry& entry : document.entries) {
    next = std::ranges::find(next, fields_.end(), entry.key, &Field::key);
    if (next == fields_.end()) next = std::ranges::find(fields_, entry.key, &Field::key);
    try {
      next == fields_.end() ? set(entry.key, entry.text)
                            : at_place(entry.key, [&] { next->parse(entry.text); });
    } catch (const InputError& error) {
      throw InputError("{}: {}", document.place(entry), error.what());
    }
  }
}

std::string Fields::toml(const std::function<bool(const Field&)>& chosen) const {
  std::vector<std::pair<std::string_view, std::string>> tables{{"", ""}};
  for (const Field& field : fields_) {
    const std::string text = field.print();
    if (text.empty() || (chosen && !chosen(field))) continue;
    const std::string_view name = table_of(field.key);
    auto table = std::ranges::find_if(tables, [&](const auto& other) { return other.first == name; });
    if (table == tables.end()) table = tables.emplace(table, name, fmt::format("\n[{}]\n", toml_key(name)));
    const std::string line = fmt::format("{} = {}", field.key.substr(name.empty() ? 0 : name.size() + 1),
                                         field.quoted ? toml_string(text) : text);
    table->second += field.meaning.empty() ? line + '\n' : fmt::format("{:<34} # {}\n", line, field.meaning);
  }
  std::string body;
  for (const auto& table : tables) body += table.second;
  return body;
}

}  // namespace tilesim
