#include "support/document.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include <set>
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tilesim {
namespace {

constexpr char kSeparator = '\x1f';

std::string text_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  const auto* array = node.as_array();
  if (array == nullptr) throw InputError("expected a string, a number, a boolean or a list of them");
  std::vector<std::string> elements;
  for (const toml::node& element : *array) elements.push_back(text_of(element));
  return join(elements, ",");
}

// toml++ limits the nesting of brackets but not of dotted keys, over which it recurses.
void check_dotted_keys(std::string_view text) {
  std::size_t dots = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '#') {
      at = std::min(text.find('\n', at), text.size()) - 1;
    } else if (letter == '"' || letter == '\'') {
      const bool triple = text.substr(at, 3) == std::string(3, letter);
      const std::string_view quotes = text.substr(at, triple ? 3 : 1);
      for (at += quotes.size(); at < text.size() && !text.substr(at).starts_with(quotes); ++at) {
        if (letter == '"' && text[at] == '\\') ++at;
      }
      if (triple) at = std::min(text.find_first_not_of(letter, at), text.size()) - 1;
    } else if (letter == '=' || letter == ',' || letter == '\n') {
      dots = 0;
    } else if (letter == '.' && ++dots == limits::kNesting) {
      throw InputError("a key is nested more than {} deep", limits::kNesting);
    }
  }
}

// TOML tells `cores` from `Cores`, and "l2.capacity" from `capacity` in [l2]. Here they are one key.
void check_repeats(const Document& document) {
  std::set<std::string_view> seen;
  for (const Entry& entry : document.entries) {
    if (seen.insert(entry.key).second) continue;
    throw InputError("{}: '{}' is given twice, first on line {}; keep one", document.place(entry), entry.key,
                     std::ranges::find(document.entries, entry.key, &Entry::key)->line);
  }
}

void flatten(const toml::table& table, const std::string& prefix, Document& document) {
  for (const auto& [name, node] : table) {
    Entry entry{prefix + lower(name.str()), "", node.source().begin.line};
    if (entry.key.size() > limits::kKeyLength)
      throw InputError("{}: a key is over {} letters long", document.place(entry), limits::kKeyLength);
    if (const auto* inner = node.as_table()) {
      flatten(*inner, entry.key + '.', document);
      continue;
    }
    if (document.entries.size() == limits::kTomlKeys)
      throw InputError("{}: has over {} keys", document.origin, limits::kTomlKeys);
    const toml::node& value = node;
    entry.text = at_place(document.place(entry), [&] { return text_of(value); });
    // It would cut short a path, or a complaint that quoted it.
    if ((entry.key + entry.text).find('\0') != std::string::npos)
      throw InputError("{}: has a NUL character", document.place(entry));
    document.entries.push_back(std::move(entry));
  }
}

Document parse_toml(std::string_view text, std::string origin) {
  Document document{std::move(origin), false, {}};
  try {
    flatten(toml::parse(text), "", document);
  } catch (const toml::parse_error& error) {
    throw InputError("{}:{}: not valid TOML: {}", document.origin, error.source().begin.line,
                     error.description());
  }
  std::ranges::stable_sort(document.entries, {}, &Entry::line);
  const auto version = document.take("format_version");
  if (!version) throw InputError("{}: lacks 'format_version = {}'", document.origin, kFormatVersion);
  if (*version != std::to_string(kFormatVersion)) {
    throw InputError("{}: has format_version {}; this tilesim reads {}", document.origin, *version,
                     kFormatVersion);
  }
  return document;
}

}  // namespace

std::optional<std::string> Document::take(std::string_view key) {
  const auto found = std::ranges::find(entries, key, &Entry::key);
  if (found == entries.end()) return std::nullopt;
  std::string text = std::move(found->text);
  entries.erase(found);
  return text;
}

Document Document::take_table(std::string_view table) {
  const std::string prefix = std::string(table) + '.';
  Document taken{origin, preset, {}};
  std::erase_if(entries, [&](Entry& entry) {
    if (!entry.key.starts_with(prefix)) return false;
    taken.entries.push_back({entry.key.substr(prefix.size()), std::move(entry.text), entry.line});
    return true;
  });
  return taken;
}

std::string Document::place(const Entry& entry) const { return fmt::format("{}:{}", origin, entry.line); }

Document parse_document(std::string_view text, std::string origin) {
  if (text.size() > limits::kTomlBytes)
    throw InputError("{}: is larger than {} MiB", origin, limits::kTomlBytes >> 20U);
  at_place(origin, [&] { check_dotted_keys(text); });
  Document document = parse_toml(text, std::move(origin));
  check_repeats(document);
  return document;
}

std::string toml_string(std::string_view text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(std::string(text)),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string packed_entries(const Document& document) {
  std::string packed;
  for (const Entry& entry : document.entries)
    packed += fmt::format("{1}{0}{2}{0}{3}{0}", kSeparator, entry.key, entry.text, entry.line);
  return packed;
}

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> all;
  for (const EmbeddedFile& file : files_) all.emplace_back(file.name);
  return all;
}

bool Catalog::has(std::string_view name) const {
  return std::ranges::find(files_, lower(name), &EmbeddedFile::name) != files_.end();
}

Document Catalog::preset(std::string_view name) const {
  const auto found = std::ranges::find(files_, lower(name), &EmbeddedFile::name);
  if (found == files_.end()) throw unknown_name(kind_, name, names());
  Document document{std::string(found->name), true};
  std::string_view left = found->entries;
  document.entries.reserve(static_cast<std::size_t>(std::ranges::count(left, kSeparator)) / 3);
  const auto next = [&] {
    const std::string_view field = left.substr(0, left.find(kSeparator));
    left.remove_prefix(field.size() + 1);
    return std::string(field);
  };
  while (!left.empty()) document.entries.push_back({next(), next(), std::stoul(next())});
  return document;
}

Document Catalog::fitted(const std::string& name) const {
  Document document = has(name) ? preset(name) : Document{name, true};
  document.fitted = true;
  return document;
}

Document Catalog::open(std::string_view name_or_path) const {
  std::error_code ignored;
  const bool path = name_or_path.find('/') != std::string_view::npos || name_or_path.ends_with(".toml") ||
                    std::filesystem::is_regular_file(name_or_path, ignored);
  if (has(name_or_path) || !path) return preset(name_or_path);
  return parse_document(read_text(name_or_path, limits::kTomlBytes), std::string(name_or_path));
}

std::vector<Document> Catalog::open_with_bases(std::string_view name_or_path,
                                               std::string (*resolve)(std::string_view)) const {
  const auto open_resolved = [&](std::string_view name) {
    return resolve != nullptr ? open(resolve(name)) : open(name);
  };
  std::vector<Document> chain{open_resolved(name_or_path)};
  while (const auto base = chain.back().take("base")) {
    const std::string origin = chain.back().origin;
    if (chain.size() > limits::kBases)
      throw InputError("{}: 'base' goes round in a circle, or through over {} files", origin, limits::kBases);
    const bool beside = !has(*base) && base->ends_with(".toml");
    const std::string name = beside ? (std::filesystem::path(origin).parent_path() / *base).string() : *base;
    chain.push_back(at_place(origin + ": base", [&] { return open_resolved(name); }));
  }
  std::ranges::reverse(chain);
  return chain;
}

}  // namespace tilesim
