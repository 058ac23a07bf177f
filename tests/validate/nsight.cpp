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

std::string launch_cells(std::initializer_list<const char*> ranges, int id = 0) {
  std::string stack;
  for (const char* range : ranges)
    stack += fmt::format(R"( ""<default domain>:{}:none:none:none:none:none:none"" )", range);
  return fmt::format(
      R"x("{}","77","tilesim-probe","127.0.0.1","77 {}","","kernel<1, 2>(Args)","1","7","(128, 1, 1)","(4, 1, 1)","0","9.0")x",
      id, stack);
}

std::string metric_line(std::initializer_list<const char*> ranges, const char* name, const char* unit,
                        const char* value, int id = 0,
                        const char* section = "Command line profiler metrics") {
  return fmt::format("{},\"{}\",\"{}\",\"{}\",\"{}\"\n", launch_cells(ranges, id), section, name, unit,
                     value);
}

std::map<std::size_t, Counters> read_details(const std::string& lines) {
  return read_nsight(Scratch().write(
      "counters.csv",
      fmt::format("==PROF== Connected to process 77 (tilesim-probe)\n==PROF== Disconnected from process 77\n"
                  "{},\"Section Name\",\"Metric Name\",\"Metric Unit\",\"Metric Value\"\n{}",
                  kLaunchColumns, lines)));
}

// What `validate` sets beside the counters of a file's only row, by level.
std::map<std::string, double> simulated_for(const std::string& rows, bool steady) {
  Suite suite = read_suite(Scratch().write("rows.csv", rows), {"a100", "", "cuda-libraries"});
  std::map<std::string, double> bytes;
  for (const auto& one : compare_traffic(suite, predict(suite), {{0, {Bytes{1}, Bytes{1}, steady}}}))
    bytes[one.level] = one.simulated.value;
  return bytes;
}

}  // namespace

TEST_CASE("the details page is summed over each row's kernels") {
  const auto counted =
      read_details(metric_line({"row 1", "qkv_proj"}, "dram__bytes_read.sum", "byte", "1,000,000") +
                   metric_line({"row 1", "qkv_proj"}, "dram__bytes_write.sum", "Kbyte", "2.50") +
                   metric_line({"row 1", "rope"}, "dram__bytes_read.sum", "Mbyte", "3") +
                   metric_line({"row 1", "rope"}, "dram__bytes_write.sum", "byte", "0") +
                   metric_line({"row 1", "rope"}, "gpu__time_duration.sum", "ns", "9") +
                   metric_line({"row 12"}, "lts__t_sectors_srcunit_tex.sum", "sector", "100") +
                   metric_line({}, "dram__bytes_read.sum", "byte", "5"));
  REQUIRE(counted.size() == 2);
  CHECK(counted.at(0).dram == Bytes{4002500});
  CHECK_FALSE(counted.at(0).l2);
  CHECK(counted.at(11).l2 == Bytes{3200});
}

TEST_CASE("a metric that two sections show counts once, and two launches of one kernel count twice") {
  std::string lines;
  for (const int id : {0, 1}) {
    for (const char* section : {"Memory Workload Analysis", "Command line profiler metrics"})
      lines += metric_line({"row 1"}, "dram__bytes.sum", "byte", "100", id, section);
  }
  CHECK(read_details(lines).at(0).dram == Bytes{200});
}

TEST_CASE("a metric that was not collected costs only the figure that needs it") {
  const auto counted = read_details(
      // Blackwell's graphics chips, asked for the usual names and for their own.
      metric_line({"row 1"}, "dram__bytes_read.sum", "", "n/a") +
      metric_line({"row 1"}, "dram__bytes_write.sum", "", "(!) n/a") +
      metric_line({"row 1"}, "dram__bytes.sum", "byte", "70") +
      metric_line({"row 2"}, "dram__bytes_op_read.sum", "byte", "30") +
      metric_line({"row 2"}, "dram__bytes_op_write.sum", "byte", "4") +
      // One kernel of two.
      metric_line({"row 3"}, "dram__bytes.sum", "byte", "5", 0) +
      metric_line({"row 3"}, "dram__bytes.sum", "byte", "nan", 1) +
      metric_line({"row 3"}, "lts__t_sectors_srcunit_tex.sum", "sector", "1", 0) +
      metric_line({"row 3"}, "lts__t_sectors_srcunit_tex.sum", "sector", "2", 1) +
      metric_line({"narrow 4"}, "dram__bytes.sum", "byte", "5"));
  REQUIRE(counted.size() == 3);
  CHECK(counted.at(0).dram == Bytes{70});
  CHECK(counted.at(1).dram == Bytes{34});
  CHECK_FALSE(counted.at(2).dram);
  CHECK(counted.at(2).l2 == Bytes{96});
}

TEST_CASE("calls in a steady state give their mean") {
  const auto counted = read_details(metric_line({"row 1", "steady 2"}, "dram__bytes.sum", "byte", "90", 0) +
                                    metric_line({"row 1", "steady 2"}, "dram__bytes.sum", "byte", "110", 1) +
                                    metric_line({"row 2"}, "dram__bytes.sum", "byte", "7", 2));
  CHECK(counted.at(0).dram == Bytes{100});
  CHECK(counted.at(0).steady);
  CHECK_FALSE(counted.at(1).steady);
}

TEST_CASE("a row is simulated in the state that it was counted in") {
  constexpr double kMatrix = 1024 * 1024 * 2;
  const auto gemm = [](const char* cache) {
    return fmt::format("op,m,n,k,cache\ngemm,1024,1024,1024,{}\n", cache);
  };
  // After a flush both inputs come from memory, and the output is still in L2 when the kernel ends.
  CHECK(simulated_for(gemm("warm"), false).at("hbm") == Approx(2 * kMatrix));
  CHECK(simulated_for(gemm("cold"), false).at("hbm") == Approx(2 * kMatrix));
  CHECK(simulated_for(gemm("warm"), true).at("hbm") == 0);
  CHECK(simulated_for(gemm("cold"), true).at("hbm") == Approx(3 * kMatrix));
  CHECK(simulated_for("op,bytes,cache\nread,1048576,warm\n", false).at("hbm") == 1048576);

  // However much is written, no more than the cache's size stays behind.
  const double unseen = 0x1p32 - simulated_for("op,bytes\ncopy,4294967296\n", false).at("hbm");
  CHECK(unseen > 10e6);
  CHECK(unseen < 40 << 20);

  const std::string layer = "op,model,seq\nlayer,gpt2,128\n";
  CHECK(simulated_for(layer, true).size() == 2);
  CHECK(simulated_for(layer, false).begin()->first == "l2");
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
  CHECK_THROWS_WITH(read_details(metric_line({"row 1"}, "dram__bytes.sum", "Mbyte", "1.002,5")),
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
