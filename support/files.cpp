#include "support/files.hpp"

#include <iconv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "support/error.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kLargestFile = std::size_t{256} << 20;

std::string to_utf8(std::string bytes, const char* encoding) {
  std::string text(3 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(unread == 0 ? text.size() - room : 0);
  return text;
}

std::string decode(const std::string& bytes) {
  const bool wide = bytes.size() > 1 && (bytes[0] == '\0') != (bytes[1] == '\0');
  if (bytes.starts_with("\xFF\xFE") || (wide && bytes[1] == '\0')) return to_utf8(bytes, "UTF-16LE");
  if (bytes.starts_with("\xFE\xFF") || wide) return to_utf8(bytes, "UTF-16BE");
  const std::string checked = to_utf8(bytes, "UTF-8");
  return checked.empty() ? to_utf8(bytes, "WINDOWS-1252") : checked;
}

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_directory(path, ignored)) throw InputError("{}: is a folder, not a file", path.string());
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("{}: {}", path.string(), std::strerror(errno));
  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  while (file.read(chunk.data(), chunk.size()) || file.gcount() > 0) {
    bytes.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
    if (bytes.size() > kLargestFile) throw InputError("{}: is larger than 256 MiB", path.string());
  }

  std::string text = decode(bytes);
  if (text.empty() != bytes.empty() || text.find('\0') != std::string::npos) {
    throw InputError("{}: is not a text file", path.string());
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  return text;
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  // Moving a draft over a link, pipe or device would replace it rather than write to it.
  std::error_code ignored;
  const std::filesystem::file_status status = symlink_status(path, ignored);
  const bool drafted = !exists(status) || is_regular_file(status);
  const std::filesystem::path written = drafted ? path.string() + ".part" : path.string();
  std::ofstream file(written, std::ios::binary);
  file << text;
  file.close();
  std::error_code failure(file ? 0 : errno, std::generic_category());
  if (file && drafted) rename(written, path, failure);
  if (file && !failure) return;
  if (drafted) remove(written, ignored);
  throw InputError("{}: cannot be written: {}", path.string(), failure.message());
}

void require_writable(const std::vector<std::string>& outputs, std::vector<std::string> inputs) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  std::erase_if(inputs, [&](const std::string& input) { return !fs::is_regular_file(input, ignored); });
  const auto resolved = [&](const std::string& path) {
    return weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    if (fs::is_directory(output, ignored)) throw InputError("{}: cannot be written: it is a folder", output);
    const bool there = fs::exists(output, ignored);
    const bool drafted = !there || is_regular_file(fs::symlink_status(output, ignored));
    const std::string draft = output + ".part";
    if ((there && access(output.c_str(), W_OK) != 0) || (drafted && !std::ofstream(draft)))
      throw InputError("{}: cannot be written: {}", output, std::strerror(errno));
    if (drafted) fs::remove(draft, ignored);
    if (there && !fs::is_regular_file(output, ignored)) continue;
    if (std::ranges::any_of(inputs,
                            [&](const std::string& other) { return resolved(other) == resolved(output); }))
      throw InputError("{}: this command reads or writes it already; choose another name", output);
    inputs.push_back(output);
  }
}

}  // namespace tilesim
