// The sweeps and searches of tilesim._native.
#include "frontend/commands/terminal.hpp"
#include "frontend/json/study_json.hpp"
#include "frontend/python/binding.hpp"
#include "study/results_file.hpp"
#include "study/searches/deployment_search.hpp"
#include "study/searches/optimum.hpp"
#include "study/summary/pareto.hpp"

namespace tilesim::python {
namespace {

std::string resources_text(const StudySpec& study) {
  const Sensitivity found = sensitivity_of(study);
  return dump({{"rows", sensitivity_rows(found)}, {"warnings", found.warnings}});
}

std::string rank_resources(const Settings& options) { return resources_text({spec_of(options)}); }

Json cells_json(const Row& row) {
  Json cells = Json::array();
  for (const Cell& cell : row) cells.push_back(cell_json(cell));
  return cells;
}

Row row_of(const Json& cells, const Columns& columns) {
  Row row;
  for (const Json& cell : cells) {
    const std::string text = cell.is_string() ? cell.get<std::string>() : cell.is_null() ? "" : dump(cell);
    row.push_back(parse_cell(text, columns.at(row.size()).type));
  }
  return row;
}

std::string ranking_text(const LayoutRanking& ranking) {
  Json json{{"columns", columns_json(ranking.columns)}, {"warnings", ranking.warnings}};
  for (const Row& row : ranking.rows) json["rows"].push_back(cells_json(row));
  return dump(json);
}

std::string search_deployments(const Settings& options, const std::string& devices, Count jobs) {
  const Count count = at_place("devices", [&] { return parse_count(devices); });
  return ranking_text(rank_deployments(spec_of(options), count, jobs, {}));
}

std::string search_layouts(const Settings& options, const std::string& devices, const std::string& max_time,
                           Count jobs) {
  const Count count = at_place("devices", [&] { return parse_count(devices); });
  const Seconds limit = at_place("max_time", [&] { return parse_time_limit(max_time); });
  return ranking_text(rank_layouts(spec_of(options), count, limit, jobs));
}

// A study is a file, or else the keys of one, each with its list of values.
using Entries = std::vector<std::pair<std::string, Strings>>;

StudySpec study_spec_of(const std::string& file, const Entries& entries) {
  constexpr std::string_view kVary = "vary.";
  if (!file.empty()) return read_study(file);
  StudySpec spec;
  for (const auto& [key, values] : entries) {
    if (key.starts_with(kVary)) {
      spec.vary(key.substr(kVary.size()), values);
    } else {
      spec.change(key, join(values, ","));
    }
  }
  return spec;
}

Study study_of(const std::string& file, const Entries& entries) {
  const StudySpec spec = study_spec_of(file, entries);
  return file.empty() ? Study(spec) : at_place(file, [&] { return Study(spec); });
}

std::string study_resources(const std::string& file, const Entries& entries) {
  return resources_text(study_spec_of(file, entries));
}

std::string study_optimum(const std::string& file, const Entries& entries, Count budget) {
  const Study study = study_of(file, entries);
  Json rows = Json::array();
  for (const Row& row : search_optimum(study, budget > 0 ? budget : usual_budget(study)))
    rows.push_back(cells_json(row));
  return dump({{"columns", columns_json(study.columns())}, {"rows", rows}});
}

std::string check_study(const std::string& file, const Entries& entries) {
  const Study study = study_of(file, entries);
  return dump({{"size", study.size()},
               {"columns", columns_json(study.columns())},
               {"fingerprint", study.fingerprint()}});
}

// If asked, with a bar on standard error.
void sweep_points(const Study& study, PointRange range, Count jobs, bool shows_progress,
                  const std::function<void(const Row&)>& take) {
  cli::ProgressBar progress(fmt::format("{} points", range.size()));
  Count done = 0;
  run_points(study, range, jobs, [&](const Row& row) {
    take(row);
    if (shows_progress) progress.show(as_double(++done) / as_double(range.size()));
    return true;
  });
}

std::string study_rows(const std::string& file, const Entries& entries, Count first, Count end, Count jobs,
                       bool progress) {
  Strings rows;
  sweep_points(study_of(file, entries), {first, end}, jobs, progress,
               [&](const Row& row) { rows.push_back(dump(cells_json(row))); });
  return '[' + join(rows, ",") + ']';
}

// All the rows, by way of the file of `tilesim sweep --out`, and that file's warnings.
std::string study_file(const std::string& file, const Entries& entries, const std::string& out,
                       const std::string& report, bool resume, bool overwrite, Count jobs, bool progress) {
  const Study study = study_of(file, entries);
  Outputs outputs = outputs_of(overwrite);
  outputs.claim(report, OutputKind::report);
  ResultsFile results(out, study, {0, study.size()}, resume, outputs);
  sweep_points(study, results.missing(), jobs, progress, [&](const Row& row) { results.append(row); });
  Strings rows;
  results.for_each_row([&](const Row& row) { rows.push_back(dump(cells_json(row))); });
  return fmt::format(R"({{"rows":[{}],"warnings":{}}})", join(rows, ","), dump(results.warnings()));
}

std::string study_page(const std::string& file, const Entries& entries, const std::string& rows) {
  const Study study = study_of(file, entries);
  const Json all = Json::parse(rows);
  const RowSource source = [&](const auto& use) {
    // With the digits of a file, from which the command draws the same page.
    for (const Json& cells : all) use(parse_row(row_line(row_of(cells, study.columns())), study.columns()));
  };
  return dump(sweep_page_json(study, source));
}

std::vector<Count> front_of(const Strings& names, const Strings& objectives,
                            const std::vector<std::vector<double>>& rows) {
  Columns columns;
  for (const std::string& name : names) columns.push_back({name});
  ParetoFront front(columns, at_place("objectives", [&] { return objectives_of(columns, objectives); }));
  for (const std::vector<double>& numbers : rows) {
    Row row;
    for (const double number : numbers) row.push_back(std::isnan(number) ? Cell() : Cell(number));
    front.add(row);
  }
  return front.members();
}

}  // namespace

void define_studies(nb::module_& module) {
  using nb::arg;
  const nb::call_guard<nb::gil_scoped_release> unlocked;
  module.def("sensitivity", interruptible(rank_resources), arg("options"), unlocked);
  module.def("layouts", interruptible(search_layouts), arg("options"), arg("devices"), arg("max_time"),
             arg("jobs"), unlocked);
  module.def("plan", interruptible(search_deployments), arg("options"), arg("devices"), arg("jobs"),
             unlocked);
  module.def("check_study", interruptible(check_study), arg("file"), arg("entries"), unlocked);
  module.def("study_rows", interruptible(study_rows), arg("file"), arg("entries"), arg("first"), arg("end"),
             arg("jobs"), arg("progress"), unlocked);
  module.def("study_file", interruptible(study_file), arg("file"), arg("entries"), arg("out"), arg("report"),
             arg("resume"), arg("overwrite"), arg("jobs"), arg("progress"), unlocked);
  module.def("study_resources", interruptible(study_resources), arg("file"), arg("entries"), unlocked);
  module.def("study_optimum", interruptible(study_optimum), arg("file"), arg("entries"), arg("budget"),
             unlocked);
  module.def("study_page", study_page, arg("file"), arg("entries"), arg("rows"), unlocked);
  module.def("front", front_of, arg("names"), arg("objectives"), arg("rows"), unlocked);
}

}  // namespace tilesim::python
