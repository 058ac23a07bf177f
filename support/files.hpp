// Whole text files, read in.
#pragma once

#include <filesystem>
#include <string>

#include "support/limits.hpp"

namespace tilesim {

// Of a file or a pipe of at most `most_bytes`. No output may replace the file afterwards.
std::string read_bytes(const std::filesystem::path& path, std::size_t most_bytes = limits::kFileBytes);

// Whether `read_bytes` has read this file, under any of its names.
bool was_read(const std::filesystem::path& path);

// Text with a byte-order mark becomes UTF-8. Any other keeps its bytes, so a stray accent harms only its
// cell.
std::string decode_text(std::string bytes);

// The two together, with every line ending in LF.
std::string read_text(const std::filesystem::path& path, std::size_t most_bytes = limits::kFileBytes);

}  // namespace tilesim
