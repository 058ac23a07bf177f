// What a command may replace.
#include "support/outputs.hpp"

#include "catch.hpp"
#include "scratch.hpp"
#include "support/files.hpp"

namespace tilesim {
namespace {

void save(const std::string& path, bool overwrite, OutputKind kind = OutputKind::data) {
  Outputs outputs(overwrite);
  outputs.claim(path, kind);
  outputs.write(path, "new");
}

TEST_CASE("a file of the user's is replaced only on request") {
  const Scratch scratch;
  for (const OutputKind kind : all_values<OutputKind>()) {
    const std::string path = scratch.write(std::string(name_of(kind)), "mine");
    CHECK_THROWS_WITH(save(path, false, kind), Says("exists") && Says("--overwrite replaces it"));
    CHECK(std::filesystem::file_size(path) == 4);
    save(path, true, kind);
    CHECK(read_text(path) == "new");
  }
}

TEST_CASE("a file that was read is never replaced, under any of its names") {
  const Scratch scratch;
  const std::string path = scratch.write("input.csv", "mine");
  std::filesystem::create_symlink(path, scratch.path("soft.csv"));
  std::filesystem::create_hard_link(path, scratch.path("hard.csv"));
  Outputs early(true);
  early.claim(path, OutputKind::report);
  read_text(path);
  CHECK_THROWS_WITH(early.write(path, "new"), Says("this command reads it"));
  for (const char* name : {"input.csv", "./input.csv", "soft.csv", "hard.csv"})
    CHECK_THROWS_WITH(save(scratch.path(name), true), Says("this command reads it"));
  CHECK(read_text(path) == "mine");
}

TEST_CASE("two outputs cannot share a file") {
  const Scratch scratch;
  Outputs outputs(true);
  outputs.claim(scratch.path("out"), OutputKind::report);
  CHECK_THROWS(outputs.claim(scratch.path("./out"), OutputKind::trace));
}

TEST_CASE("a write touches no other file, and one that cannot be done is refused when it is claimed") {
  const Scratch scratch;
  const std::string neighbour = scratch.write("folder/out.txt.part", "mine");
  save(scratch.path("folder/out.txt"), false);
  CHECK(read_text(neighbour) == "mine");
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.path("folder")), {}) == 2);
  Outputs outputs(true);
  CHECK_THROWS_WITH(outputs.claim(scratch.path("absent/out.txt"), OutputKind::data),
                    Says("cannot be written"));
  CHECK_THROWS_WITH(outputs.claim(scratch.path("folder"), OutputKind::data), Says("folder"));
}

TEST_CASE("a write goes through a link") {
  const Scratch scratch;
  std::filesystem::create_symlink(scratch.write("target.txt", "old"), scratch.path("link.txt"));
  save(scratch.path("link.txt"), true);
  CHECK(std::filesystem::is_symlink(scratch.path("link.txt")));
  CHECK(read_text(scratch.path("target.txt")) == "new");
}

}  // namespace
}  // namespace tilesim
