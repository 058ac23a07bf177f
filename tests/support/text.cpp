// Units, numbers and names as text.
#include "catch.hpp"
#include "support/names.hpp"
#include "support/roots.hpp"
#include "support/unit_text.hpp"

using namespace tilesim;

namespace {

enum class Level { smem, l2, hbm };
constexpr auto names_of(Level /*unused*/) { return names("smem", "l2", "hbm"); }

template <class A, class B>
concept Addable = requires(A a, B b) {
  a + b;
};

template <Dimension D>
double read_as(Quantity<D> /*unused*/, std::string_view text) {
  return parse_reading(text, {D}).value;
}

}  // namespace

TEST_CASE("quantities keep their dimensions") {
  STATIC_REQUIRE(std::is_same_v<decltype(Bytes{} / Bandwidth{}), Seconds>);
  STATIC_REQUIRE(std::is_same_v<decltype(BytesPerCycle{} * Hertz{}), Bandwidth>);
  STATIC_REQUIRE(std::is_same_v<decltype(Bytes{} / Bytes{}), double>);
  STATIC_REQUIRE(Addable<Bytes, Bytes>);
  STATIC_REQUIRE_FALSE(Addable<Bytes, Seconds>);
  CHECK(in_microseconds(Bytes{4e6} / Bandwidth{2e12}) == Approx(2));
  CHECK(product(Count{1} << 40, Count{1} << 40) == 0x1p80);
  CHECK(round_up(129, 128) == 256);
}

TEST_CASE("GB is decimal and GiB binary") {
  CHECK(read_as(Bytes{}, "80 GB") == 80e9);
  CHECK(read_as(Bytes{}, " 80GiB ") == 80 * 0x1p30);
  CHECK(read_as(Bytes{}, "80\u00a0GB\u00a0") == 80e9);
  CHECK(read_as(Bandwidth{}, "2.039e3 GB/s") == 2039e9);
  CHECK(read_as(Seconds{}, "1.5 µs") == Approx(1.5e-6));
}

TEST_CASE("a rate may be in bits") {
  for (const char* text : {"400 Gb/s", "400Gbit/s", "400 Gbps"}) CHECK(read_as(Bandwidth{}, text) == 50e9);
}

TEST_CASE("a missing or wrong unit is refused with those that would do") {
  CHECK_THROWS_WITH(read_as(Bytes{}, "40"), Says("has no unit") && Says("MiB"));
  CHECK_THROWS_WITH(read_as(Bytes{}, "40 GB/s"), Says("the wrong unit"));
  CHECK_THROWS_WITH(read_as(Bytes{}, "80G"), Says("the prefix alone is ambiguous"));
  CHECK_THROWS_WITH(read_as(Bytes{}, "80Gb"), Says("b means bits"));
  CHECK_THROWS_WITH(read_as(Hertz{}, "2 ghz"), Says("letter case"));
  CHECK_THROWS_WITH(read_as(Bytes{}, "1,5 GB"), Says("decimals with a point"));
  CHECK_THROWS_WITH(read_as(Bytes{}, "1e308 GB"), Says("too large"));
  CHECK_THROWS_WITH(read_as(Bytes{}, "inf B"), Says("not a number"));
}

TEST_CASE("exact text reads back, and rounded text has three digits") {
  CHECK(exact_text(Bytes{40 * 0x1p20}) == "40 MiB");
  CHECK(exact_text(Bytes{1025}) == "1025 B");
  for (const double value : {0.0, 0.25, 1234567.0, 2.039e12, 7e17}) {
    CHECK(read_as(Bytes{}, exact_text(Bytes{value})) == Approx(value).epsilon(1e-14));
    CHECK(read_as(Bandwidth{}, exact_text(Bandwidth{value})) == Approx(value).epsilon(1e-14));
  }
  CHECK(rounded_text(Bytes{33'554'432}) == "33.6 MB");
  CHECK(rounded_text(Seconds{999.9e-6}) == "1.00 ms");
  CHECK(rounded_text(0.01234) == "0.0123");
  CHECK(rounded_text(-12.34) == "-12.3");
  CHECK(rounded_text(0.0) == "0");
}

TEST_CASE("numbers, flags and settings take the whole text") {
  CHECK(parse_count("1e3") == 1000);
  CHECK(parse_count("4096.0") == 4096);
  CHECK_THROWS_WITH(parse_count("1.5"), Says("not a whole number"));
  CHECK_THROWS_WITH(parse_count("4.000"), Says("write 4 or 4000"));
  CHECK_THROWS_WITH(parse_count("1.024"), Says("for 1024, leave out the separator"));
  CHECK_THROWS_WITH(parse_count("4,096"), Says("no thousands separators"));
  CHECK_THROWS_WITH(parse_count("1e30"), Says("too large"));
  for (const auto* text : {"", "12abc", "nan", "1e999"}) CHECK_THROWS_AS(parse_number(text), InputError);
  CHECK(parse_flag("ON"));
  CHECK_FALSE(parse_flag("0"));
  CHECK_THROWS_AS(parse_flag("maybe"), InputError);
  CHECK(parse_setting("L2.Capacity = 1 MiB") == Setting{"l2.capacity", "1 MiB"});
  CHECK_THROWS_WITH(parse_setting("cores"), Says("KEY=VALUE"));
  CHECK(join(split(" a, ,b,", ','), "|") == "a||b|");
}

TEST_CASE("an unknown name brings the nearest, or the choices, and its place") {
  CHECK(parse_name<Level>(" HBM ") == Level::hbm);
  CHECK_THROWS_WITH(parse_name<Level>("hmb", "level"), "unknown level 'hmb'; did you mean 'hbm'?");
  CHECK_THROWS_WITH(at_place("a.toml:3", [] { return parse_name<Level>("scratchpad"); }),
                    "a.toml:3: unknown value 'scratchpad'; choose from smem, l2, hbm");
}

TEST_CASE("a root is found, or the end nearest to it") {
  const auto function = [](double x) { return x * x - 2; };
  CHECK(find_root(function, 0, 10) == Approx(1.41421).epsilon(2e-4));
  CHECK(find_root(function, 2, 10) == 2);
  CHECK(find_root(function, 0, 1) == 1);
}
