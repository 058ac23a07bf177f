// Fitting some keys alone, on times that tilesim itself simulated.
#include "cluster.hpp"
#include "validate/calibration/calibrate.hpp"

namespace tilesim {
namespace {

std::vector<Suite> simulated_collectives(const Scratch& folder, const std::string& stack,
                                         const RunSpec& truth) {
  std::vector<std::string> rows;
  for (const char* op : {"all_reduce", "all_gather"}) {
    for (Count bytes = 1 << 12; bytes <= 1 << 30; bytes *= 4) {
      for (const int devices : {2, 4})
        rows.push_back(fmt::format("h100,{},kernel,{},{},{}", stack, op, devices, bytes));
    }
  }
  std::string text = "hardware,stack,launch,op,devices,bytes";
  Suite shapes = read_suite(folder.write("shapes.csv", text + '\n' + join(rows, "\n")), truth);
  text += ",latency_us\n";
  for (std::size_t row = 0; const Prediction& prediction : predict(shapes))
    text += fmt::format("{},{}\n", rows[row++], in_microseconds(prediction.result.value().total.time));
  return {read_suite(folder.write("simulated.csv", text), {})};
}

template <class Value>
std::vector<std::string> keys_that_differ(Value one, Value other) {
  const Fields ones = fields_of(one);
  const Fields others = fields_of(other);
  std::vector<std::string> keys;
  for (const Field& field : ones.all()) {
    if (field.print() != others.find(field.key)->print()) keys.push_back(field.key);
  }
  return keys;
}

}  // namespace

TEST_CASE("fitting the links recovers them, and leaves the rest of a profile as it was") {
  const Scratch folder;
  const std::string truth =
      folder.write("truth.toml", "format_version = 1\nbase = 'h100-sxm'\nlink.sustained = 0.55");
  std::vector<Suite> suites = simulated_collectives(folder, "nccl", {.profile = truth});
  const bool fresh = GENERATE(false, true);
  const Calibration found = calibrate(suites, {.folds = 2, .fresh = fresh, .prefixes = {"link."}});
  REQUIRE(found.files.size() == 1);
  CHECK_THAT(found.files[0].text, Says("base = \"h100-sxm\""));

  const Profile fitted = load_profile(folder.write("fitted.toml", found.files[0].text));
  CHECK(fitted.link.direct.sustained == Approx(0.55).epsilon(0.02));
  CHECK(fitted.link_evidence.device == "h100-sxm");
  CHECK(fitted.link_evidence.fitted_pct < 2);
  for (const std::string& key : keys_that_differ(fitted, load_profile("h100-sxm")))
    CHECK_THAT(key, Says("link.") || Says("origin"));
}

TEST_CASE("fitting one cost of a stack keeps its others, and the whole profile") {
  const Scratch folder;
  const std::string engine =
      "format_version = 1\nbase = 'sglang'\nfit = 'collectives.own_latency'\ncollectives.own_all_reduce = "
      "true\n";
  const std::string truth = folder.write("truth.toml", engine + "collectives.own_latency = '9 us'");
  const std::string start = folder.write("engine.toml", engine);
  std::vector<Suite> suites = simulated_collectives(folder, start, {.stack = truth});
  const Calibration found = calibrate(suites, {.folds = 0, .prefixes = {"stack:"}});
  REQUIRE(found.files.size() == 2);

  const Setup before = load_setup({.hardware = "h100", .stack = start});
  const Setup after = load_setup({"h100", folder.write("profile.toml", found.files[0].text),
                                  folder.write("stack.toml", found.files[1].text)});
  CHECK(in_microseconds(after.stack.collectives.own_latency) == Approx(9).epsilon(0.02));
  CHECK(keys_that_differ(after.stack, before.stack) ==
        std::vector<std::string>{"name", "origin", "collectives.own_latency"});
  for (const std::string& key : keys_that_differ(after.device.profile, before.device.profile))
    CHECK_THAT(key, Says("evidence.") || Says("origin"));
  CHECK_THROWS_WITH(calibrate(suites, {.prefixes = {"stack:link."}}), Says("--fit") && Says("stack:link."));
}

}  // namespace tilesim
