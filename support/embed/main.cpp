// tilesim-embed OUTPUT FUNCTION KIND FILE...: presets as C++, already parsed, since parsing them was over
// half of a run.
#include <fmt/format.h>

#include <fstream>

#include "support/document.hpp"
#include "support/files.hpp"

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  std::string files;
  for (const std::string& path : std::span(arguments).subspan(3)) {
    const tilesim::Document document = tilesim::parse_document(tilesim::read_text(path), path);
    files += fmt::format("      {{\"{}\", R\"toml({})toml\"}},\n",
                         std::filesystem::path(path).stem().string(), tilesim::packed_entries(document));
  }
  std::ofstream output(arguments.at(0));
  output << fmt::format(R"(#include "support/document.hpp"

namespace tilesim {{
Catalog {}() {{
  static const std::vector<EmbeddedFile> files = {{
{}  }};
  return {{"{}", files}};
}}
}}  // namespace tilesim
)",
                        arguments.at(1), files, arguments.at(2));
  return output.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
