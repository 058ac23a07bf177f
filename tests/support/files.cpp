// Text files and CSV, as editors and spreadsheets save them.
#include "support/files.hpp"

#include <sys/stat.h>
#include "catch.hpp"
#include "scratch.hpp"
#include "support/csv.hpp"
#include "support/error.hpp"

using namespace tilesim;
using namespace std::string_view_literals;

namespace {

std::string read_back(std::string_view bytes) { return read_text(Scratch().write("file.txt", bytes)); }

CsvTable table_of(std::string_view text) { return read_csv(Scratch().write("table.csv", text), "op"); }

}  // namespace

TEST_CASE("any common encoding is read as UTF-8 with plain line ends") {
  for (const std::string_view bytes :
       {"µ\nb"sv, "\xEF\xBB\xBFµ\r\nb"sv, "µ\rb"sv, "\xFF\xFE\xB5\0\n\0b\0"sv, "\xFE\xFF\0\xB5\0\n\0b"sv}) {
    CHECK(read_back(bytes) == "µ\nb");
  }
  CHECK(read_back("").empty());
  CHECK(read_back("1\r2\n") == "1\n2\n");
}

TEST_CASE("bytes without a mark pass untouched, but UTF-16 needs one") {
  CHECK(read_back("a\n\xB5s") == "a\n\xB5s");
  CHECK_THROWS_WITH(read_back("o\0p\0"sv), Says("byte-order mark"));
}

TEST_CASE("what is not a text file is refused by its path") {
  const Scratch scratch;
  CHECK_THROWS_WITH(read_text(scratch.path("absent")), Says("absent: No such file"));
  CHECK_THROWS_WITH(read_text(scratch.path()), Says("is a folder"));
  CHECK_THROWS_WITH(read_text("/dev/zero"), Says("/dev/zero: is a device"));
  REQUIRE(mkfifo(scratch.path("pipe").c_str(), 0600) == 0);
  CHECK_THROWS_WITH(read_text(scratch.path("pipe")), Says("a pipe that nothing writes to"));
  CHECK_THROWS_WITH(read_back("PK\3\4\0\0"sv), Says("file.txt: is not a text file"));
}

TEST_CASE("a table is found under titles, and rows keep their line numbers") {
  const CsvTable table = table_of("My timings\n\nOp,Latency us,note,\ngemm,1.5,\"two\nlines\"\n,,\nadd\n");
  CHECK(table.columns == std::vector<std::string>{"op", "latency_us", "note"});
  CHECK(table.header[1] == "Latency us");
  REQUIRE(table.rows.size() == 2);
  CHECK(table.cell(table.rows[0], "note") == "two\nlines");
  CHECK(table.cell(table.rows[0], "absent").empty());
  CHECK_THAT(table.place(table.rows[1]), Says("table.csv:7"));
  CHECK(table.rows[1].cells == std::vector<std::string>{"add", "", ""});
}

TEST_CASE("semicolons and tabs divide cells too, with decimal commas") {
  for (const auto* text : {"op;time\ngemm;1,5\n", "op\ttime\ngemm\t1,5", "op,time\r\ngemm, 1.5 \r\n"}) {
    const CsvTable table = table_of(text);
    CHECK(table.number(table.rows.at(0), "time") == "1.5");
  }
}

TEST_CASE("a cell is kept as it was written, whatever number it looks like") {
  const CsvTable table = table_of("op;gpus;time\ngemm; 0,1;1,5\n");
  CHECK(table.rows.at(0).cells == std::vector<std::string>{"gemm", " 0,1", "1,5"});
  CHECK(table_of("op, note\ngemm, \"a, b\"\n").rows.at(0).cells.at(1) == "a, b");
}

TEST_CASE("a mark before three digits is decimal only where its own column shows it") {
  const auto time_in = [](std::string_view text) {
    const CsvTable table = table_of(text);
    return table.number(table.rows.at(0), "time");
  };
  CHECK(time_in("op,time\na,1.024\n") == "1.024");
  CHECK(time_in("op;time\na;1.024\nb;0.5\n") == "1.024");
  CHECK(time_in("op;time;driver\na;1,024;12.4\nb;2,5;12.4\n") == "1.024");
  for (const auto* text : {"op\ttime\na\t1,620\nb\t205\n", "op;time;other\na;1,620;2,5\nb;205;2,5\n",
                           "op,time\na,\"1,620\"\n", "op;time\na;1,620\nb;2.5\n"})
    CHECK_THROWS_WITH(time_in(text), Says("'1,620' is ambiguous; write 1620"));
  CHECK_THROWS_WITH(time_in("op;time\na;1.024\nb;2,5\n"), Says("'1.024' is ambiguous"));
}

TEST_CASE("text that a spreadsheet would run is written as text, and reads back") {
  for (const auto* text : {"=1+1", "+x", "-x", "@SUM(A1)"}) {
    CHECK(text_cell(text) == std::string("'") + text);
    CHECK(cell_text(text_cell(text)) == text);
  }
  CHECK(text_cell("h100") == "h100");
}

TEST_CASE("a malformed table is refused with its place") {
  CHECK_THROWS_WITH(table_of(""), Says("no header with a column named 'op'"));
  CHECK_THROWS_WITH(table_of("op,m,M\n"), Says("two columns named 'm'"));
  CHECK_THROWS_WITH(table_of("op,m\ngemm,1,2\n"), Says("table.csv:2: has 3 cells under 2 columns"));
  CHECK_THROWS_WITH(table_of("op,m\n\"gemm,1\n"), Says("never ends"));
}

TEST_CASE("a written line reads back") {
  const std::vector<std::string> cells{"a,b", "say \"so\"", "", "x\ny"};
  CHECK(table_of(csv_line({"op", "b", "c", "d"}) + csv_line(cells)).rows.at(0).cells == cells);
}
