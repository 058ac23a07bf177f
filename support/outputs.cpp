#include "support/outputs.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include "support/error.hpp"
#include "support/files.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;

// By how such a file has begun in every release.
bool is_earlier(const std::string& path, OutputKind kind) {
  constexpr std::size_t kHead = 1 << 16;
  std::string head(kHead, '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), kHead);
  const auto has = [&](std::string_view mark) { return head.find(mark) != std::string::npos; };
  switch (kind) {
    case OutputKind::report:
      return head.starts_with("<!DOCTYPE html>") && has(R"(<header><p class="brand">tilesim</p>)");
    case OutputKind::trace:
      return head.starts_with(R"({"format_version":)") && has(R"(,"displayTimeUnit":"ns","otherData":)");
    case OutputKind::graph:
      return head.starts_with("digraph tilesim {");
    default:
      return false;
  }
}

// Moving a draft over a link, pipe or device would replace it rather than write to it.
bool takes_draft(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status status = symlink_status(path, ignored);
  return !exists(status) || is_regular_file(status);
}

fs::path resolved(const std::string& path) {
  std::error_code ignored;
  return weakly_canonical(fs::absolute(path, ignored), ignored);
}

void require_access(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw InputError("{}: cannot be written: it is a folder", path);
  const bool there = fs::exists(path, ignored);
  const fs::path folder = fs::absolute(path, ignored).parent_path() / ".";
  if ((there && access(path.c_str(), W_OK) != 0) || (takes_draft(path) && access(folder.c_str(), W_OK) != 0))
    throw InputError("{}: cannot be written: {}", path, std::strerror(errno));
}

// In one move, so that a failed write leaves what was there.
void replace(const fs::path& path, std::string_view text) {
  const bool drafted = takes_draft(path);
  const fs::path written =
      drafted ? path.parent_path() / fmt::format(".tilesim-{}-{:08x}", getpid(), std::random_device()())
              : path;
  std::error_code ignored;
  std::ofstream file(written, std::ios::binary);
  if (drafted && exists(path, ignored)) permissions(written, status(path, ignored).permissions(), ignored);
  file << text;
  file.close();
  std::error_code failure(file ? 0 : errno, std::generic_category());
  if (file && drafted) rename(written, path, failure);
  if (file && !failure) return;
  if (drafted) remove(written, ignored);
  throw InputError("{}: cannot be written: {}", path.string(), failure.message());
}

}  // namespace

void Outputs::claim(const std::string& path, OutputKind kind) { add({path, kind, false}); }

void Outputs::claim_to_continue(const std::string& path) { add({path, OutputKind::rows, true}); }

void Outputs::add(Claim claim) {
  if (claim.path.empty()) return;
  require_access(claim.path);
  std::error_code ignored;
  const bool stream = fs::is_other(claim.path, ignored);
  if (!stream && std::ranges::count(claims_, resolved(claim.path),
                                    [](const Claim& other) { return resolved(other.path); }) > 0)
    throw InputError("{}: this command writes it already; choose another name", claim.path);
  check(claim);
  claims_.push_back(std::move(claim));
}

void Outputs::check(const Claim& claim) const {
  std::error_code ignored;
  if (claim.owned || !fs::is_regular_file(claim.path, ignored)) return;
  if (was_read(claim.path)) throw InputError("{}: this command reads it; choose another name", claim.path);
  if (overwrite_ || fs::is_empty(claim.path, ignored) || is_earlier(claim.path, claim.kind)) return;
  const auto option = [&](const char* name) { return fmt::format(fmt::runtime(spelling_), name); };
  throw InputError("{}: exists; {}{} replaces it", claim.path,
                   claim.kind == OutputKind::rows ? option("resume") + " goes on with it, and " : "",
                   option("overwrite"));
}

void Outputs::write(const std::string& path, std::string_view text) {
  for (const Claim& claim : claims_) check(claim);
  take_over(path);
  replace(path, text);
}

void Outputs::take_over(const std::string& path) {
  const auto claim = std::ranges::find(claims_, path, &Claim::path);
  if (claim == claims_.end()) throw std::logic_error(path + " is written without a claim");
  claim->owned = true;
}

}  // namespace tilesim
