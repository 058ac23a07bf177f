// tilesim-embed OUTPUT [FUNCTION KIND FOLDER]...: presets as C++, already parsed, since parsing them would
// be over half of a run.
#include <fmt/core.h>

#include <fstream>
#include <set>

#include "support/document.hpp"
#include "support/files.hpp"

namespace {

std::string catalog_of(const std::string& function, const std::string& kind, const std::string& folder) {
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".toml") paths.insert(entry.path());
  }
  std::string files;
  for (const std::filesystem::path& path : paths) {
    const tilesim::Document document = tilesim::parse_document(tilesim::read_text(path), path);
    files += fmt::format("      {{\"{}\", R\"toml({})toml\"}},\n", path.stem().string(),
                         tilesim::packed_entries(document));
  }
  return fmt::format(R"(Catalog {}() {{
  static constexpr EmbeddedFile kFiles[] = {{
{}  }};
  return {{"{}", kFiles}};
}}
)",
                     function, files, kind);
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  std::string catalogs;
  for (std::size_t at = 1; at < arguments.size(); at += 3)
    catalogs += catalog_of(arguments[at], arguments.at(at + 1), arguments.at(at + 2));
  std::ofstream output(arguments.at(0));
  output << "#include \"support/document.hpp\"\n\nnamespace tilesim {\n" << catalogs << "}\n";
  return output.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
