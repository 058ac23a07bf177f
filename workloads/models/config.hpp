// A Hugging Face config.json, flattened to dotted keys.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace tilesim {

// A list's elements are joined by commas; null and an empty list are empty text. Complaints start with the
// key.
class Config {
 public:
  // Takes the bare Infinity and NaN that Python writes.
  static Config parse(std::string_view json);

  bool has(std::string_view key) const { return !text(key).empty(); }
  std::string text(std::string_view key) const;
  // With those of any inner lists.
  std::vector<std::string> list(std::string_view key) const;
  // Whether it is there, and is neither false nor 0.
  bool is_set(std::string_view key) const;
  Count count(std::string_view key, Count otherwise = 0) const;
  bool flag(std::string_view key, bool otherwise = false) const;

  // The object under `key`; empty if there is none.
  Config table(std::string_view key) const;
  // The keys at the top level, in which a dot may be part of the name.
  std::vector<std::string> members() const;
  std::size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }

  void set(const std::string& key, std::string value) {
    values_[key] = std::move(value);
    lists_.erase(key);
  }
  void set(const std::string& key, std::vector<std::string> elements);
  void set_members(const std::string& table, std::vector<std::string> names) {
    members_[table] = std::move(names);
  }
  // Unless the key is mentioned.
  void fill(const std::string& key, const std::string& value) { values_.try_emplace(key, value); }

 private:
  template <class Value>
  using ByKey = std::map<std::string, Value, std::less<>>;

  ByKey<std::string> values_;
  ByKey<std::vector<std::string>> lists_;
  ByKey<std::vector<std::string>> members_;  // of each table, by its prefix
};

}  // namespace tilesim
