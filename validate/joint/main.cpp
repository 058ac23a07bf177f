// tilesim-fit: fits every shipped value again, from a folder of measurements.
#include <CLI/CLI.hpp>
#include <fstream>

#include "support/csv.hpp"
#include "validate/joint/whole_fit.hpp"

namespace tilesim {
namespace {

namespace fs = std::filesystem;

void write(const fs::path& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text).flush()) throw InputError("{}: cannot be written", path.string());
}

// The folder holds nothing but the last files of each stage. `owns` says which are this stage's.
void replace_files(const fs::path& folder, const std::vector<CalibrationFile>& files,
                   const std::function<bool(const std::string&)>& owns) {
  create_directories(folder);
  for (const fs::path& old : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (old.extension() == ".toml" && owns(old.stem())) remove(old);
  }
  for (const CalibrationFile& file : files) write(folder / file.name, file.text);
}

int refit(int count, char** words) {
  fs::path measurements;
  fs::path source = TILESIM_SOURCE;
  fs::path list = source / "validate/suites.csv";
  JointOptions options;
  bool no_trials = false;
  std::string stage = "kernels";
  CLI::App app("Fits every shipped value again. Build the program afterwards, to compile them in.",
               "tilesim-fit");
  app.add_option("measurements", measurements, "holds HARDWARE/SUITE.csv")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_option("--suites", list, "the list of suites, and the use of each");
  app.add_option("--out", source, "the checkout whose fitted files are replaced");
  app.add_option("--folds", options.folds, "of cross-validation; 0 skips it")
      ->check(CLI::IsMember({0, 2, 3, 4, 5}));
  app.add_option("--sample", options.sample, "most rows of a suite that a fit uses")
      ->check(CLI::PositiveNumber);
  app.add_option("--values", options.most_values, "most values that it keeps")->check(CLI::PositiveNumber);
  app.add_flag("--no-trials", no_trials, "leaves no device out");
  app.add_option("--stage", stage, "kernels; or, once those are compiled in, serving or training")
      ->check(CLI::IsMember({"kernels", "serving", "training"}));
  CLI11_PARSE(app, count, words);

  const CsvTable table = read_csv(list, "suite");
  std::vector<Suite> suites;
  for (const CsvRow& row : table.rows) {
    const std::string name(table.cell(row, "suite"));
    const std::string_view use = table.cell(row, "use");
    if (stage == "kernels" ? use == "fit" || use == "trial" : use == stage)
      suites.push_back(read_suite(measurements / (name + ".csv"), {}));
    if (use == "trial" && !no_trials) options.trials.push_back(name);
  }
  options.say = [](const std::string& news) { fmt::print(stderr, "{}\n", news); };
  create_directories(source / "validate");
  if (stage != "kernels") {
    const JointFit fit = fit_whole_runs(suites, options);
    replace_files(source / "workloads/stack/fitted", fit.stacks,
                  [](const std::string& /*name*/) { return false; });
    write(source / fmt::format("validate/fit-{}.json", stage), fit.report + '\n');
    return 0;
  }
  const JointFit fit = fit_jointly(suites, options);
  const auto of_kernels = [](const std::string& name) { return !name.ends_with(kWholeRuns); };
  replace_files(source / "hw_models/devices/fitted", fit.profiles, of_kernels);
  replace_files(source / "workloads/stack/fitted", fit.stacks, of_kernels);
  write(source / "validate/fit.json", fit.report + '\n');
  return 0;
}

}  // namespace
}  // namespace tilesim

int main(int count, char** words) {
  try {
    return tilesim::refit(count, words);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilesim-fit: error: %s\n", error.what());
    return 2;
  }
}
