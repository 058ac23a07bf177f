#include "support/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>

#include "support/error.hpp"

namespace tilesim {
namespace {

// Every file that this process has read.
class Inputs {
 public:
  void add(const std::filesystem::path& path) {
    const std::lock_guard lock(mutex_);
    paths_.insert(absolute(path));
    if (paths_.size() < prune_at_) return;
    // A long Python program reads a temporary copy at each call.
    std::error_code ignored;
    std::erase_if(paths_, [&](const auto& old) { return !exists(old, ignored); });
    prune_at_ = std::max(prune_at_, 2 * paths_.size());
  }

  bool has(const std::filesystem::path& path) {
    const std::lock_guard lock(mutex_);
    std::error_code ignored;
    return std::ranges::any_of(paths_, [&](const auto& input) { return equivalent(input, path, ignored); });
  }

 private:
  std::mutex mutex_;
  std::set<std::filesystem::path> paths_;
  std::size_t prune_at_ = 1024;
};

Inputs& inputs() {
  static Inputs all;
  return all;
}

std::string contents_of(const std::filesystem::path& path, std::size_t most) {
  constexpr int kWriterWaitMs = 500;
  const auto too_large = [&] {
    return InputError("is larger than {} MiB, the limit for this kind of file", most >> 20U);
  };
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw InputError("{}", std::strerror(errno));
  if (S_ISDIR(status.st_mode)) throw InputError("is a folder, not a file");
  const bool pipe = S_ISFIFO(status.st_mode);
  if (!pipe && !S_ISREG(status.st_mode)) throw InputError("is a device or a socket, not a file");
  if (static_cast<std::size_t>(status.st_size) > most) throw too_large();

  // A plain open would wait for ever on a pipe that has no writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      descriptor < 0 ? nullptr : fdopen(descriptor, "r"), [](std::FILE* open) { return std::fclose(open); });
  if (!file) throw InputError("{}", std::strerror(errno));
  pollfd waiting{descriptor, POLLIN, 0};
  if (pipe) poll(&waiting, 1, kWriterWaitMs);
  fcntl(descriptor, F_SETFL, 0);

  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  while (const std::size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    if (bytes.size() + size > most) throw too_large();
    bytes.append(chunk.data(), size);
  }
  if (std::ferror(file.get()) != 0) throw InputError("{}", std::strerror(errno));
  if (pipe && bytes.empty()) throw InputError("is a pipe that nothing writes to");
  return bytes;
}

}  // namespace

std::string read_bytes(const std::filesystem::path& path, std::size_t most_bytes) {
  std::string bytes = at_place(path.string(), [&] { return contents_of(path, most_bytes); });
  inputs().add(path);
  return bytes;
}

bool was_read(const std::filesystem::path& path) { return inputs().has(path); }

std::string decode_text(std::string bytes) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  std::int32_t mark = 0;
  UErrorCode status = U_ZERO_ERROR;
  if (const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status)) {
    const icu::UnicodeString text(bytes.data() + mark, size - mark, encoding);
    bytes.clear();
    text.toUTF8String(bytes);
  }
  if (bytes.find('\0') != std::string::npos)
    throw InputError("is not a text file, or is UTF-16 without a byte-order mark; save it as UTF-8");
  return bytes;
}

std::string read_text(const std::filesystem::path& path, std::size_t most_bytes) {
  std::string text = read_bytes(path, most_bytes);
  text = at_place(path.string(), [&] { return decode_text(std::move(text)); });
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace tilesim
