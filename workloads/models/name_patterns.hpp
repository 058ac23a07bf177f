// A checkpoint's list of modules, each entry a name, a glob or a regular expression.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tilesim {

// How an entry without "re:" matches.
enum class Matching {
  parts,      // whole parts of the dotted name, in which * is anything
  substring,  // anywhere
  regex       // from the start, as Python's re.match
};

class NamePatterns {
 public:
  // Throws InputError for a regular expression that cannot be compiled.
  NamePatterns(const std::vector<std::string>& entries, Matching matching);

  // The first entry that matches any of the names.
  std::optional<std::size_t> find(const std::vector<std::string>& names) const;
  bool names_single_experts() const { return single_experts_; }

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
  bool single_experts_ = false;
};

}  // namespace tilesim
