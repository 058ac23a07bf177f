#include <thread>

#include "catch.hpp"
#include "hw_models/devices/area.hpp"
#include "scratch.hpp"
#include "study/results_file.hpp"
#include "support/files.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim {
namespace {

const std::string kGemm = "op = 'gemm'\nm = 2048\nn = 4096\nk = 4096\n";
const std::string kLlama = "model = 'llama-3-8b'\nhw = 'h100'\n";

Study study_of(const std::string& toml) { return Study(parse_study("format_version = 1\n" + toml, "study")); }

const Cell& cell(const Study& study, const Row& row, std::string_view column) {
  return row.at(find_column(study.columns(), column).value());
}

double figure(const Study& study, Count point, std::string_view column) {
  return number_in(cell(study, study.row(point), column)).value();
}

// The same point, asked for alone and loaded afresh.
Answer alone(const Study& study, const Row& row, const Settings& more = {}) {
  RunSpec spec = study.spec().base;
  for (const std::string& key : study.keys()) spec.change(key, text_in(cell(study, row, key)));
  for (const auto& [key, value] : more) spec.change(key, value);
  return ask(spec, open_sources());
}

double time_of(const Answer& answer) { return in_microseconds(answer.outcome.result.total.time); }

TEST_CASE("Every row is what its point gives alone, whatever ran before it") {
  const Study study = study_of(R"(samples = 24
    [vary]
    hw = ["a100", "h100", "l40s", "mi300x"]
    stack = ["sglang", "torch"]
    model = ["gpt2", "llama-3.2-1b"]
    "model.layers" = "2..6"
    l2.capacity = "x0.25..x4:log"
    clock = "1GHz..1900MHz"
    seq = "16..1000:log")");
  Count next = 0;
  const std::thread::id caller = std::this_thread::get_id();
  CHECK(run_points(study, {0, study.size()}, 0, [&](const Row& row) {
    CHECK(std::this_thread::get_id() == caller);
    CHECK(cell(study, row, "point") == Cell(next++));
    CHECK(cell(study, row, "time_us") == Cell(time_of(alone(study, row))));
    return true;
  }));
  CHECK(next == 24);
}

TEST_CASE("A seed fixes the samples, and more samples or keys leave them as they were") {
  const auto draw = [](const std::string& head, const std::string& keys = "") {
    const Study study = study_of(kGemm + "hw = 'h100'\n" + head + "\n[vary]\n" + keys + "clock = 'x0.5..x1'");
    return text_in(cell(study, study.row(3), "clock"));
  };
  CHECK(draw("samples = 5") == draw("samples = 50", "cores = '10..20'\n"));
  CHECK(draw("samples = 5") != draw("samples = 5\nseed = 1"));
}

TEST_CASE("A run can be cancelled, and passes on what its callback throws") {
  const Study study = study_of(kGemm + "hw = 'h100'\nvary.m = '1..5000000'");
  Count taken = 0;
  CHECK(!run_points(study, {10, study.size()}, 0, [&](const Row&) { return ++taken < 3; }));
  CHECK(taken == 3);
  CHECK_THROWS_WITH(
      run_points(study, {0, study.size()}, 1, [](const Row&) -> bool { throw InputError("full"); }), "full");
  CHECK_THROWS_AS(study.row(study.size()), InputError);
}

TEST_CASE("Workloads add up by their weights") {
  const Study study = study_of(kLlama + R"([vary]
    cores = [100]
    talk.batch = [4, 4000]
    [workloads.read]
    [workloads.talk]
    weight = 10
    phase = "decode")");
  RunSpec spec = study.spec().base;
  spec.change("cores", "100");
  const Answer read = ask(spec, open_sources());
  spec.change("phase", "decode");
  spec.change("batch", "4");
  const Answer talk = ask(spec, open_sources());
  CHECK(figure(study, 0, "talk.time_us") == time_of(talk));
  CHECK(figure(study, 0, "time_us") == Approx(time_of(read) + 10 * time_of(talk)));
  CHECK(figure(study, 0, "energy_j") == Approx(read.outcome.energy.value + 10 * talk.outcome.energy.value));
  CHECK(figure(study, 1, "read.fits") == 1);
  CHECK(figure(study, 1, "fits") == 0);
  CHECK_THAT(text_in(cell(study, study.row(1), "note")), Says("talk: does not fit"));
}

TEST_CASE("Holding the area gives the most of a figure that fits") {
  const std::string key = GENERATE("cores", "matrix.rate", "hbm.bandwidth", "smem.capacity");
  const Study study = study_of(kGemm + "hw = 'h100'\nhold_area = '" + key +
                               "'\nvary.l2.capacity = ['x0.5', 'x1', 'x1.2', 'x20']");
  const auto area = [](const Answer& answer) { return area_of(answer.setup.device.hardware).value; };
  const double die = area(ask(study.spec().base, open_sources()));
  for (const Count point : {0, 1, 2}) {
    const Row row = study.row(point);
    CAPTURE(row_line(row));
    CHECK(cell(study, row, "time_us") == Cell(time_of(alone(study, row))));
    CHECK(area(alone(study, row)) <= die * (1 + 1e-9));
    CHECK(area(alone(study, row, {{key, key == "cores" ? "x1.008" : "x1.0001"}})) > die);
  }
  CHECK(figure(study, 1, "time_us") == Approx(time_of(ask(study.spec().base, open_sources()))));
  CHECK_THAT(text_in(cell(study, study.row(3), "note")), Says("no room for " + key));
}

TEST_CASE("Kept mappings are the baseline's, pinned") {
  const std::string attention =
      "op = 'attention'\nbatch = 1\nq_len = 1024\nkv_len = 1024\nheads = 8\nhead_dim = 128\n";
  const std::string run = GENERATE(true, false) ? kGemm : attention;
  const std::string small =
      run + "hw = 'a100'\nset.smem.capacity = '48KiB'\nvary.smem.capacity = ['x1', 'x3', 'x0.2']\n";
  const Study kept = study_of(small + "keep_mappings = true");
  const Study retiled = study_of(small);
  Mapping mapping = ask(kept.spec().base, open_sources()).outcome.result.ops.front().mapping;
  Settings pins;
  const Fields fields = fields_of(mapping);
  for (const Field& field : fields.all()) {
    if (field.print() != "0") pins.emplace_back(field.key, field.print());
  }
  CHECK(figure(kept, 0, "time_us") == Approx(figure(retiled, 0, "time_us")));
  CHECK(figure(kept, 1, "time_us") == Approx(time_of(alone(kept, kept.row(1), pins))));
  CHECK(figure(kept, 1, "time_us") != Approx(figure(retiled, 1, "time_us")));
  CHECK_THAT(text_in(cell(kept, kept.row(2), "note")), Says("baseline's mappings") && Says("smem.capacity"));
}

TEST_CASE("Each point keeps the mappings of its own workload") {
  const std::string model = GENERATE("mixtral-8x7b", "gemma-2-9b", "deepseek-v2-lite");
  const std::string text = "hw = 'h100'\nmodel = '" + model +
                           "'\nseq = 8000\n[vary]\nphase = ['prefill', 'decode', 'generate']\ncores = ['x1']";
  const Study kept = study_of("keep_mappings = true\n" + text);
  const Study retiled = study_of(text);
  for (const Count point : {0, 1, 2})
    CHECK(figure(kept, point, "time_us") == Approx(figure(retiled, point, "time_us")));
}

TEST_CASE("A generation keeps its mappings, or says that it cannot") {
  const Study study =
      study_of(kLlama + "phase = 'generate'\nkeep_mappings = true\nvary.smem.capacity = ['x2', 'x0.3']");
  CHECK(cell(study, study.row(0), "fits") == Cell(true));
  CHECK_THAT(text_in(cell(study, study.row(1), "note")), Says("baseline's mappings"));
}

TEST_CASE("A file that was cut at any byte resumes to the same bytes") {
  const Study study =
      study_of("op = 'add'\ncols = 64\nrows = 64\n[vary]\nhw = ['h100', 'tpu-v4']\nl2.capacity = ['x2']");
  const Scratch scratch;
  const auto finish = [&] {
    Outputs outputs(false);
    ResultsFile file(scratch.path("rows.csv"), study, {0, study.size()}, true, outputs);
    for (Count point = file.missing().first; point < study.size(); ++point) file.append(study.row(point));
    return read_text(scratch.path("rows.csv"));
  };
  const std::string whole = finish();
  CHECK_THAT(whole, Says("tpu-v4 has no L2"));
  for (std::size_t length = 0; length <= whole.size(); ++length) {
    scratch.write("rows.csv", whole.substr(0, length));
    REQUIRE(finish() == whole);
  }
  Outputs outputs(false);
  const ResultsFile open(scratch.path("rows.csv"), study, {0, study.size()}, true, outputs);
  CHECK_THROWS_WITH(finish(), Says("another process"));
}

}  // namespace
}  // namespace tilesim
