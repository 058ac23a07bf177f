// The fixtures have the columns of Nsight Compute's CSV export. Their figures are made up.
#include "validate/nsight.hpp"

#include "catch.hpp"
#include "scratch.hpp"

namespace tilesim {
namespace {

constexpr auto kLaunchColumns =
    R"("ID","Process ID","Process Name","Host Name",)"
    R"("thread Domain:Push/Pop_Range:PL_Type:PL_Value:CLR_Type:Color:Msg_Type:Msg",)"
    R"("Id:Domain:Start/Stop_Range:PL_Type:PL_Value:CLR_Type:Color:Msg_Type:Msg",)"
    R"("Kernel Name","Context","Stream","Block Size","Grid Size","Device","CC")";

std::string launch_cells(std::initializer_list<const char*> ranges) {
  std::string stack;
  for (const char* range : ranges)
    stack += fmt::format(R"( ""<default domain>:{}:none:none:none:none:none:none"" )", range);
  return fmt::format(
      R"x("0","77","tilesim-probe","127.0.0.1","77 {}","","kernel<1, 2>(Args)","1","7","(128, 1, 1)","(4, 1, 1)","0","9.0")x",
      stack);
}

std::string metric_line(std::initializer_list<const char*> ranges, const char* name, const char* unit,
                        const char* value) {
  return fmt::format("{},\"Command line profiler metrics\",\"{}\",\"{}\",\"{}\"\n", launch_cells(ranges),
                     name, unit, value);
}

std::map<std::size_t, Counters> read_details(const std::string& lines) {
  return read_nsight(Scratch().write(
      "counters.csv",
      fmt::format("==PROF== Connected to process 77 (tilesim-probe)\n==PROF== Disconnected from process 77\n"
                  "{},\"Section Name\",\"Metric Name\",\"Metric Unit\",\"Metric Value\"\n{}",
                  kLaunchColumns, lines)));
}

}  // namespace

TEST_CASE("the details page is summed over each row's kernels") {
  const auto counted =
      read_details(metric_line({"row 1", "qkv_proj"}, "dram__bytes_read.sum", "byte", "1,000,000") +
                   metric_line({"row 1", "qkv_proj"}, "dram__bytes_write.sum", "Kbyte", "2.50") +
                   metric_line({"row 1", "rope"}, "dram__bytes_read.sum", "Mbyte", "3") +
                   metric_line({"row 1", "rope"}, "gpu__time_duration.sum", "ns", "9") +
                   metric_line({"row 12"}, "lts__t_sectors_srcunit_tex.sum", "sector", "100") +
                   metric_line({}, "dram__bytes_read.sum", "byte", "5"));
  REQUIRE(counted.size() == 2);
  CHECK(counted.at(0).dram == Bytes{4002500});
  CHECK_FALSE(counted.at(0).l2);
  CHECK(counted.at(11).l2 == Bytes{3200});
}

TEST_CASE("the raw page has its units in a line of their own") {
  const auto counted = read_nsight(Scratch().write(
      "counters.csv",
      fmt::format("{},\"dram__bytes.sum\",\"lts__t_bytes.sum\"\n{}\"Gbyte\",\"byte\"\n{},\"1.5\",\"2,048\"\n",
                  kLaunchColumns, std::string(13, ','), launch_cells({"row 2"}))));
  CHECK(counted.at(1).dram == Bytes{1.5e9});
  CHECK(counted.at(1).l2 == Bytes{2048});
}

TEST_CASE("an export that cannot be used says how to make one that can") {
  CHECK_THROWS_WITH(read_details(metric_line({}, "dram__bytes.sum", "byte", "5")), Says("--nvtx"));
  CHECK_THROWS_WITH(read_details(metric_line({"row 1"}, "dram__bytes.sum", "Mbyte", "2,5")),
                    Says("decimal comma"));
  CHECK_THROWS_WITH(read_details(metric_line({"row 1"}, "dram__bytes.sum", "%", "5")),
                    Says("counters.csv:4") && Says("not a unit of bytes"));
}

TEST_CASE("counters are set beside the traffic of their own row and level") {
  Suite suite = read_suite(Scratch().write("rows.csv", "op,rows,cols\ngelu,8,8\nadd,1024,1024\n"), {"a100"});
  const std::vector<Prediction> predictions = predict(suite);
  const auto compared = compare_traffic(suite, predictions, {{1, {Bytes{5}, Bytes{7}}}});
  REQUIRE(compared.size() == 2);
  CHECK(compared[0].level == "l2");
  CHECK(compared[0].measured.value == 7);
  CHECK(compared[0].simulated.value == Approx(3 * 1024 * 1024 * 2));
  CHECK(compared[1].level == "hbm");
  CHECK(compared[1].measured.value == 5);
  CHECK_THROWS_WITH(compare_traffic(suite, predictions, {{2, {Bytes{5}, {}}}}), Says("has only 2 rows"));
}

}  // namespace tilesim
