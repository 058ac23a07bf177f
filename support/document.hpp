// TOML files, flattened to dotted keys, and the presets that are compiled into the program.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilesim {

inline constexpr int kFormatVersion = 1;

struct Entry {
  std::string key;
  std::string text;  // an array's elements are joined by commas
  std::size_t line = 0;
};

struct Document {
  std::string origin;  // a path, or a preset's name
  bool preset = false;
  std::vector<Entry> entries;  // in the file's order
  bool fitted = false;         // the joint fit wrote it

  // Removes an entry that is about the file rather than a figure in it.
  std::optional<std::string> take(std::string_view key);
  // Removes the entries under `table`, and returns them without that prefix.
  Document take_table(std::string_view table);
  std::string place(const Entry& entry) const;
};

// Checks the format version and removes it.
Document parse_document(std::string_view text, std::string origin);

// A TOML string literal.
std::string toml_string(std::string_view text);

// As one string, which costs nothing when the program is loaded.
std::string packed_entries(const Document& document);

struct EmbeddedFile {
  std::string_view name;
  std::string_view entries;  // packed
};

// The presets of one kind, such as "device".
class Catalog {
 public:
  Catalog(std::string_view kind, std::span<const EmbeddedFile> files) : kind_(kind), files_(files) {}

  std::vector<std::string> names() const;
  bool has(std::string_view name) const;
  Document preset(std::string_view name) const;
  // What the joint fit wrote under this name, which may be nothing.
  Document fitted(const std::string& name) const;
  // A preset, or else a file.
  Document open(std::string_view name_or_path) const;
  // The same, preceded by the documents that it starts from through `base`, the furthest first.
  // `resolve` turns other names for a preset into its own.
  std::vector<Document> open_with_bases(std::string_view name_or_path,
                                        std::string (*resolve)(std::string_view) = nullptr) const;

 private:
  std::string_view kind_;
  std::span<const EmbeddedFile> files_;
};

}  // namespace tilesim
