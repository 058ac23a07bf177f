// A user's file of shapes, in the one dialect that tilesim-probe reads.
#pragma once

#include <filesystem>
#include <string>

namespace tilesim {

// Commas, and tilesim's own spelling of every column and value that it knows. The user's other cells are as
// they were, and each row stays on its line. Throws InputError for a cell that cannot be read.
std::string plain_shapes(const std::filesystem::path& path);

}  // namespace tilesim
