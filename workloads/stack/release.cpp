#include "workloads/stack/release.hpp"

#include <map>

namespace tilesim {
namespace {

// The numbers that a text starts with, and what follows them.
std::pair<std::vector<Count>, std::string_view> split_release(std::string_view text) {
  constexpr std::size_t kMostDigits = 9;
  std::vector<Count> numbers;
  while (true) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    if (digits.empty() || digits.size() > kMostDigits) return {numbers, text};
    numbers.push_back(parse_count(digits));
    text.remove_prefix(digits.size());
    if (!text.starts_with('.')) return {numbers, text};
    text.remove_prefix(1);
  }
}

// Releases that differ only in their third number run the same kernels.
std::vector<Count> series_of(std::string_view release) {
  std::vector<Count> numbers = parse_release(release);
  numbers.resize(2);
  return numbers;
}

}  // namespace

std::vector<Count> parse_release(std::string_view text) {
  constexpr std::size_t kParts = 4;
  const std::string_view plain = trim(text);
  std::vector<Count> numbers = split_release(plain.substr(plain.starts_with('v') ? 1 : 0)).first;
  if (numbers.empty()) throw InputError("'{}' is not a release, such as 0.10.2", text);
  numbers.resize(kParts);
  return numbers;
}

Document take_older_releases(Document& document, std::string_view version) {
  Document tables = document.take_table("before");
  std::multimap<std::vector<Count>, Entry, std::greater<>> applying;
  for (const Entry& entry : std::exchange(tables.entries, {})) {
    const std::vector<Count> limit = at_place(tables.place(entry), [&] { return parse_release(entry.key); });
    if (!version.empty() && parse_release(version) < limit)
      applying.emplace(limit, Entry{std::string(split_release(entry.key).second), entry.text, entry.line});
  }
  for (const auto& [limit, entry] : applying) tables.entries.push_back(entry);
  return tables;
}

std::optional<std::string> release_warning(const Stack& stack, std::string_view version) {
  if (version.empty()) return std::nullopt;
  if (stack.release.empty())
    return fmt::format("stack {} describes no particular release, so {} changes nothing", stack.name,
                       version);
  const std::string& oldest = stack.oldest_release.empty() ? stack.release : stack.oldest_release;
  if (series_of(oldest) <= series_of(version) && series_of(version) <= series_of(stack.release))
    return std::nullopt;
  return fmt::format("stack {} describes release {}{}, and not {}", stack.name,
                     oldest == stack.release ? "" : oldest + " to ", stack.release, version);
}

}  // namespace tilesim
