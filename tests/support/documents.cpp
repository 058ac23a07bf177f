// TOML documents, presets, and the fields that they set.
#include "catch.hpp"
#include "scratch.hpp"
#include "support/fields.hpp"

using namespace tilesim;

namespace {

enum class Kind { cache, backing };
constexpr auto names_of(Kind /*unused*/) { return names("cache", "backing"); }

struct Part {
  std::string name;
  Count cores = 4;
  double share = 0.5;
  bool paired = false;
  std::vector<Count> tiles;
  Bytes capacity{1024};
  Kind kind = Kind::cache;

  Fields fields() {
    Fields all;
    all.add("name", name, "");
    all.add("l2.capacity", capacity, {1, 1e9}, "nominal");
    all.add("cores", cores, {1, 100}, "SMs");
    all.add("share", share, {0, 1}, "");
    all.add("paired", paired, "");
    all.add("tiles", tiles, {1, 256}, "");
    all.add("l2.kind", kind, "");
    return all;
  }
};

Document document_of(const std::string& body) {
  return parse_document("format_version = 1\n" + body, "a.toml");
}

const std::string kSmall = packed_entries(document_of("cores = 1"));
const std::string kLarge = packed_entries(document_of("base = 'small'\ncores = 2"));
const std::array kPresets{EmbeddedFile{"small", kSmall}, EmbeddedFile{"large", kLarge}};

}  // namespace

TEST_CASE("a document is flattened in the file's order") {
  Document document = document_of("z = [1, 2]\nA = true\n[l2]\ncapacity = '1 MiB'\ninner = { x = 0.5 }\n");
  CHECK(document.entries.at(0).text == "1,2");
  CHECK(document.take("a") == "true");
  CHECK_FALSE(document.take("a"));
  const Document table = document.take_table("l2");
  CHECK(document.entries.size() == 1);
  CHECK(table.entries.at(1).key == "inner.x");
  CHECK(table.place(table.entries.at(1)) == "a.toml:6");
}

TEST_CASE("a bad document is refused with its place") {
  CHECK_THROWS_WITH(document_of("a = \n"), Says("a.toml:2: not valid TOML"));
  CHECK_THROWS_WITH(document_of("a = 2020-01-01"), Says("a.toml:2: expected a string"));
  CHECK_THROWS_WITH(document_of("cores = 1\nCores = 2"),
                    Says("a.toml:3: 'cores' is given twice, first on line 2"));
  CHECK_THROWS_WITH(document_of("'l2.kind' = 1\nl2.kind = 2"), Says("'l2.kind' is given twice"));
  CHECK_THROWS_WITH(parse_document("a = 1", "a.toml"), Says("lacks 'format_version = 1'"));
  CHECK_THROWS_WITH(parse_document("format_version = 2", "a.toml"), Says("has format_version 2"));
}

TEST_CASE("dots nest keys, but not within strings or comments") {
  const std::string dots(40, '.');
  for (const auto* value : {R"("\"{0}")", R"('{0}\')", "'''\n{0}''''", R"(""" "{0}""")", "1 # '{0}"}) {
    const std::string line = "a = " + fmt::format(fmt::runtime(value), dots) + '\n';
    CHECK(document_of(line).entries.size() == 1);
    CHECK_THROWS_WITH(document_of(line + join(std::vector<std::string>(40, "'='"), ".") + " = 1"),
                      Says("nested more than 32 deep"));
  }
}

TEST_CASE("bases are followed through files and presets, the furthest first") {
  const Catalog catalog("part", kPresets);
  const Scratch scratch;
  scratch.write("middle.toml", "format_version = 1\nbase = 'LARGE'");
  const auto chain =
      catalog.open_with_bases(scratch.write("top.toml", "format_version = 1\nbase = 'middle.toml'"));
  REQUIRE(chain.size() == 4);
  CHECK(chain.front().origin == "small");
  CHECK(chain.front().preset);
  CHECK_FALSE(chain.back().preset);
  CHECK_THROWS_WITH(catalog.open("smal"), "unknown part 'smal'; did you mean 'small'?");
  CHECK_THROWS_WITH(
      catalog.open_with_bases(scratch.write("loop.toml", "format_version = 1\nbase = 'loop.toml'")),
      Says("circle"));
}

TEST_CASE("fields are set, scaled and bounded") {
  Part part;
  const Fields fields = part.fields();
  fields.set("cores", "x1.5");
  fields.set("l2.capacity", "x2");
  CHECK(part.cores == 6);
  CHECK(part.capacity == Bytes{2048});
  CHECK_THROWS_WITH(fields.set("cores", "0"), "cores: must be at least 1, not 0");
  CHECK_THROWS_WITH(fields.set("share", "x3"), "share: must be at most 1, not 1.5");
  CHECK_THROWS_WITH(fields.set("l2.capacity", "2 GB"), Says("must be at most 1 GB"));
  CHECK_THROWS_WITH(fields.set(document_of("\ncore = 1")),
                    "a.toml:3: unknown key 'core'; did you mean 'cores'?");
  CHECK(part.cores == 6);
}

TEST_CASE("fields written as TOML read back") {
  Part part{"a \"b\" \\ µ", 7, 0.125, true, {64, 128}, Bytes{3e6}, Kind::backing};
  const std::string text = part.fields().toml();
  CHECK_THAT(text, Says("# SMs"));
  Part copy;
  copy.fields().set(document_of(text));
  CHECK(copy.name == part.name);
  CHECK(copy.tiles == part.tiles);
  CHECK(copy.fields().toml() == text);
}
