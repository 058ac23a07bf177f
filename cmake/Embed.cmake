# Writes the TOML files of `folder` to `output` as C++. Run by tilesim_embed.
file(GLOB files ${folder}/*.toml)
set(entries "")
foreach(path IN LISTS files)
  get_filename_component(name ${path} NAME_WLE)
  file(READ ${path} text)
  string(APPEND entries "      {\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(WRITE ${output} "#include \"support/document.hpp\"

namespace tilesim {
Catalog ${function}() {
  static const std::vector<EmbeddedFile> files = {
${entries}  };
  return {\"${kind}\", files};
}
}  // namespace tilesim
")
