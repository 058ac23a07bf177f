#include "workloads/models/name_patterns.hpp"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <unordered_map>

#include "support/error.hpp"

namespace tilesim {
namespace {

RE2::Options quiet_options() {
  constexpr std::int64_t kMemory = 256 << 20;
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(kMemory);
  return options;
}

std::string_view module_in(std::string_view entry) {
  for (const std::string_view ending : {".weight", "."}) {
    if (entry.ends_with(ending)) entry.remove_suffix(ending.size());
  }
  return entry;
}

std::string expression_of(const std::string& entry, Matching matching) {
  if (entry.starts_with("re:")) return entry.substr(3);
  if (matching == Matching::regex) return entry;
  std::string literal = RE2::QuoteMeta(matching == Matching::parts ? std::string(module_in(entry)) : entry);
  RE2::GlobalReplace(&literal, R"(\\\*)", ".*");
  return matching == Matching::parts ? fmt::format(R"((.*\.)?{}(\.|$))", literal) : ".*" + literal;
}

}  // namespace

// A list may name each of tens of thousands of matrices, so plain names are looked up.
struct NamePatterns::Compiled {
  std::unordered_map<std::string, std::size_t> plain;
  RE2::Set expressions{quiet_options(), RE2::ANCHOR_START};
  std::vector<std::size_t> places;  // of each expression in the list
};

NamePatterns::NamePatterns(const std::vector<std::string>& entries, Matching matching)
    : compiled_(std::make_shared<Compiled>()) {
  static const RE2 kOneExpert(R"(experts[\\.\[\](?:]*\d)");
  for (std::size_t place = 0; place < entries.size(); ++place) {
    const std::string& entry = entries[place];
    if (entry.empty()) continue;
    single_experts_ = single_experts_ || RE2::PartialMatch(entry, kOneExpert);
    if (matching == Matching::parts && !entry.starts_with("re:") && entry.find('*') == std::string::npos) {
      compiled_->plain.emplace(module_in(entry), place);
      continue;
    }
    std::string complaint;
    if (compiled_->expressions.Add(expression_of(entry, matching), &complaint) < 0)
      throw InputError("the pattern '{}' cannot be read: {}", entry, complaint);
    compiled_->places.push_back(place);
  }
  if (!compiled_->places.empty() && !compiled_->expressions.Compile())
    throw InputError("its patterns are too many or too long");
}

std::optional<std::size_t> NamePatterns::find(const std::vector<std::string>& names) const {
  std::vector<std::size_t> found;
  for (const std::string& name : names) {
    std::vector<int> matched;
    if (!compiled_->places.empty()) compiled_->expressions.Match(name, &matched);
    for (const int index : matched) found.push_back(compiled_->places[static_cast<std::size_t>(index)]);
    if (compiled_->plain.empty()) continue;
    for (std::size_t start = 0; start < name.size();
         start = std::min(name.find('.', start), name.size()) + 1) {
      for (std::size_t end = start; end < name.size();) {
        end = std::min(name.find('.', end + 1), name.size());
        if (const auto entry = compiled_->plain.find(name.substr(start, end - start));
            entry != compiled_->plain.end())
          found.push_back(entry->second);
      }
    }
  }
  return found.empty() ? std::nullopt : std::optional(std::ranges::min(found));
}

}  // namespace tilesim
