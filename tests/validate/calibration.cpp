// Calibration on times that the engine itself simulated, so that the true parameters are known.
#include "running.hpp"
#include "scratch.hpp"
#include "validate/calibration/calibrate.hpp"

namespace tilesim {
namespace {

struct Bench {
  Scratch folder;
  std::string truth = folder.write("truth.toml", R"(format_version = 1
      base = "sm80"
      memory.sustained = 0.7
      gemm.matrix_share = 0.6)");

  // Every `wild`-th row takes five times too long.
  std::vector<Suite> measure(const std::vector<std::string>& shapes, std::size_t wild = 1000) const {
    const std::string header = "hardware,stack,launch,clock_mhz,op,m,n,k,rows,cols";
    std::string text = header + '\n';
    for (const std::string& shape : shapes) text += fmt::format("a100,serving,kernel,1000,{}\n", shape);
    Suite plain = read_suite(folder.write("shapes.csv", text), {.profile = truth});
    const std::vector<Prediction> times = predict(plain);
    text = header + ",latency_us\n";
    for (std::size_t row = 0; row < shapes.size(); ++row) {
      REQUIRE(times[row].result);
      text += fmt::format("a100,serving,kernel,1000,{},{}\n", shapes[row],
                          in_microseconds(times[row].result->total.time) * ((row + 1) % wild == 0 ? 5 : 1));
    }
    return {read_suite(folder.write("simulated.csv", text), {})};
  }
};

std::vector<std::string> gemm_rows(std::initializer_list<int> tokens, std::initializer_list<int> widths) {
  std::vector<std::string> shapes;
  for (const int width : widths) {
    for (const int m : tokens) shapes.push_back(fmt::format("gemm,{0},{1},{1},,", m, width));
  }
  return shapes;
}

}  // namespace

TEST_CASE("calibration recovers known parameters, and lists wild rows without following them") {
  const Bench bench;
  std::vector<Suite> suites = bench.measure(
      gemm_rows({1, 8, 32, 64, 128, 256, 512, 1024, 4096, 8192}, {512, 1024, 2048, 4096, 8192, 12288}), 19);
  double progress = 0;
  const Calibration found =
      calibrate(suites, {.folds = 2, .fresh = true, .progress = [&](double share) { progress = share; }});
  CHECK(progress == Approx(1));
  REQUIRE(found.wild_rows.size() == 3);
  CHECK_THAT(join(found.wild_rows, " "),
             Says("simulated.csv:20") && Says("simulated.csv:39") && Says("simulated.csv:58"));
  CHECK(found.suites.at(0).fitted.median < 1.5);
  CHECK(found.suites.at(0).cross_validated.median < 3);
  CHECK(found.suites.at(0).roofline.median > found.suites.at(0).fitted.median);

  const Profile truth = load_profile(bench.truth);
  const Profile fitted = load_profile(bench.folder.write(found.files.at(0).name, found.files.at(0).text));
  // GEMMs alone see only the product of these two.
  const auto bandwidth = [](const Profile& profile) {
    return profile.memory_sustained * profile.families[Family::gemm].memory_share;
  };
  CHECK(bandwidth(fitted) == within(4, bandwidth(truth)));
  CHECK(fitted.families[Family::gemm].matrix_share == within(5, 0.6));
  CHECK(fitted.evidence[Family::gemm].device == "a100-sxm-80gb");
  CHECK_THAT(fitted.origin, Says("60 rows") && Says("cross-validated"));
  CHECK_THAT(join(found.warnings, " "), Says("cannot identify"));
}

TEST_CASE("calibration finds from energy and traffic what times cannot show") {
  const Scratch folder;
  const std::string truth = folder.write(
      "truth.toml", "format_version = 1\nbase = \"sm80\"\npower.sram_energy = 0.6\ncache.usable = 0.5");
  const std::string header = "hardware,stack,launch,clock_mhz,op,m,n,k,rows,cols";
  const std::vector<std::string> shapes = gemm_rows({1, 16, 128, 1024, 2048, 4096}, {1024, 2048, 4096, 8192});
  const auto row_of = [&](std::size_t row) { return "\na100,serving,kernel,700," + shapes[row]; };
  std::string text = header;
  for (std::size_t row = 0; row < shapes.size(); ++row) text += row_of(row);
  Suite plain = read_suite(folder.write("shapes.csv", text), {.profile = truth});
  text = header + ",latency_us,energy_j,hbm_bytes";
  for (std::size_t row = 0; const Prediction& made : predict(plain)) {
    text += fmt::format("{},{},{},{}", row_of(row++), *made.values[Measured::latency_us],
                        *made.values[Measured::energy_j], *made.values[Measured::hbm_bytes]);
  }
  std::vector<Suite> suites{read_suite(folder.write("simulated.csv", text), {})};
  const Calibration found = calibrate(suites, {.folds = 0, .fresh = true, .prefixes = {"all"}});
  REQUIRE(found.suites.size() == 3);
  for (const SuiteFit& fit : found.suites) CHECK(fit.fitted.mean < 3);
  const Profile fitted = load_profile(folder.write(found.files.at(0).name, found.files.at(0).text));
  CHECK(fitted.power.energies.sram == within(12, 0.6));
  CHECK(fitted.cache_usable == within(20, 0.5));
  // It was measured, and the profile holds it.
  CHECK(fitted.power.voltage_slope == load_profile("sm80").power.voltage_slope);
}

TEST_CASE("too few or too uniform rows are refused, with what to add") {
  const auto attempt = [](const std::vector<std::string>& shapes) {
    std::vector<Suite> suites = Bench().measure(shapes);
    return calibrate(suites, {});
  };
  CHECK_THROWS_WITH(attempt(gemm_rows({1, 4096}, {512, 1024, 2048, 4096})), Says("too few") && Says("add"));
  CHECK_THROWS_WITH(attempt(gemm_rows({1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096}, {1024, 4096})),
                    Says("too uniform") && Says("other n and k"));
  CHECK_THROWS_WITH(attempt(gemm_rows({1, 2, 3, 4, 5, 6}, {4096, 4160, 4224, 4288})),
                    Says("too uniform") && Says("smaller and larger"));
}

TEST_CASE("rows of two devices are refused") {
  std::vector<Suite> suites{read_suite(
      Scratch().write("rows.csv", "hardware,op,m,n,k,latency_us\na100,gemm,8,8,8,1\nh100,gemm,8,8,8,1\n"),
      {})};
  CHECK_THROWS_WITH(calibrate(suites, {}), Says("one device at a time"));
}

}  // namespace tilesim
