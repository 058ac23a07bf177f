#include "frontend/cli/command_options.hpp"

#include <algorithm>

#include "frontend/cli/completion.hpp"
#include "frontend/cli/options.hpp"
#include "frontend/commands/listings.hpp"
#include "frontend/commands/measure_torch.hpp"
#include "study/searches/deployment_search.hpp"
#include "validate/columns.hpp"
#include "validate/layer_shapes.hpp"

namespace tilesim::cli {
namespace {

Option& option_in(Options& options, std::string_view name) {
  return *std::ranges::find(options, name, &Option::name);
}

// A key of a study file.
Option study_option(const char* name, const char* value, const char* help, Names names = Names::nothing) {
  return {name, value, help,
          [key = name + 2](Arguments& arguments, const std::string& text) {
            arguments.study.emplace_back(key, text);
          },
          names};
}

Option file_format_option(const char* reader) {
  Option option = format_option();
  option.help = fmt::format("table (the default), json, csv, or toml for a file that {} reads", reader);
  option.choices = choices_of<ShowFormat>();
  return option;
}

Option preset_argument(const char* name, const char* value, std::string Arguments::*member, Names names) {
  return required(text_option(name, value, "a preset or a TOML file", member, names));
}

Option paths_argument(const char* help) {
  return required(list_option("paths", "PATH", help, &Arguments::paths, Names::file, Takes::list));
}

// The model whose step gives shapes to the kernels of a graph's replay.
Options replay_options() {
  Options options =
      listed(model_option(),
             key_options({"phase", "batch", "seq", "tp", "ep", "dtype", "weight_dtype", "kv_dtype"}));
  for (Option& option : options) option.heading = "For a trace's kernels without shapes";
  for (const char* name : {"--phase", "--batch", "--seq"}) {
    std::string& help = option_in(options, name).help;
    help = help.substr(0, help.rfind(" (default")) + " (default: the trace's)";
  }
  return options;
}

}  // namespace

Options run_options() {
  return listed(workload_options(), required(hw_option()), setup_options(), map_option(), output_options());
}

Options kernel_options() {
  return listed(
      required(text_option("op", "OP", join(single_ops(), ", "), &Arguments::op, Names::op)),
      list_option("keys", "KEY=VALUE", "the operator's shape, formats and mapping, such as m=512",
                  &Arguments::keys, Names::op, Takes::list),
      key_options({"dtype", "weight_dtype", "kv_dtype", "attention", "window", "routing", "detail", "launch",
                   "cache", "clock_mhz", "sustained_s", "place", "prefetch", "memory_reserve", "pattern"}),
      required(hw_option()), setup_options(), map_option(), output_options());
}

Options compare_options() {
  return listed(workload_options(), serving_options(),
                required(list_option("--hw", "H",
                                     "the devices, each a preset or a TOML file; the first is the baseline",
                                     &Arguments::devices, Names::device, Takes::list)),
                list_option("--variant", "KEY=VALUE,...",
                            "also run each device with these options or --set keys changed",
                            &Arguments::variants, Names::setting),
                setup_options(), map_option(), format_option(), report_option(), overwrite_option());
}

Options sweep_options() {
  Options study = listed(
      list_option("--vary", "KEY=A,B,C",
                  "values or ranges to try for an option, a --set key, hw, model or stack", &Arguments::vary,
                  Names::setting),
      study_option("--samples", "N", "draw this many random points, in place of every combination"),
      study_option("--seed", "N", "random seed of the samples (default: 0)"),
      study_option("--require", "CONDITION",
                   "a constraint that a feasible point meets, such as 'time_us<=50ms' or 'area_mm2<=814'"),
      study_option("--hold-area", "KEY",
                   "adjust this hardware key, such as cores, to keep the die area constant", Names::figure),
      study_option("--area-mm2", "N", "the die area that --hold-area keeps (default: the baseline's)"),
      study_option("--keep-mappings", "", "keep the baseline's tiles, in place of tiling for each point"));
  for (Option& option : study) option.heading = "Study";
  option_in(study, "--require").takes = Takes::one_each;
  Options server = serving_options();
  std::erase_if(server, [](const Option& option) { return option.name == "--seed"; });
  Option format = format_option();
  format.help = "format of the printed Pareto front: " + format.help;
  return listed(
      list_option("what", "STUDY.toml | OP KEY=VALUE", "a study file, or a single operator as for kernel",
                  &Arguments::keys, Names::op_or_file, Takes::list),
      std::move(study), text_option("--out", "FILE", "the CSV file to write", &Arguments::out, Names::file),
      switch_option("--resume", "keep the rows that the file has, and simulate the rest", &Arguments::resume),
      overwrite_option(),
      text_option("--objectives", "COLUMN,...",
                  "columns that define the Pareto front, with max: or min: where in doubt (default: time, "
                  "energy and area, and the rate where the work varies)",
                  &Arguments::objectives),
      text_option("--shard", "I/N", "simulate only part I of N of the points, counted from 1",
                  &Arguments::shard),
      count_option("--jobs", "number of threads (default: one for each CPU core)", &Arguments::jobs, 1, 4096),
      workload_options(), std::move(server), hw_option(), setup_options(), map_option(), std::move(format),
      report_option());
}

Options sensitivity_options() {
  return listed(list_option("what", "STUDY.toml | OP KEY=VALUE",
                            "a study file, for its mix of workloads; or a single operator as for kernel",
                            &Arguments::keys, Names::op_or_file, Takes::list),
                study_option("--hold-area", "KEY",
                             "pay for each change's die area by reducing this hardware key, such as cores",
                             Names::figure),
                workload_options(), serving_options(), hw_option(), setup_options(), map_option(),
                format_option());
}

Options optimize_options() {
  Options options = sweep_options();
  std::erase_if(options, [](const Option& option) {
    return std::ranges::count(names("--samples", "--resume", "--shard", "--jobs", "--report"), option.name) >
           0;
  });
  option_in(options, "--out").help = "write a CSV file of the points that were tried, the best first";
  option_in(options, "--seed").help = "random seed of the search's first points (default: 0)";
  option_in(options, "--objectives").help =
      "result columns, of which the first is optimised (default: time_us)";
  option_in(options, "--format") = format_option();
  return listed(std::move(options),
                count_option("--budget", "most points to simulate (default: 100 for each varied key)",
                             &Arguments::budget, 1, 1'000'000));
}

Options layouts_options() {
  Options options = listed(
      required(
          count_option("--devices", "number of devices to spread the model over", &Arguments::device_count)),
      text_option("--max-time", "TIME",
                  "limit on the time of a step, or in decode of a token (TPOT), such as 50ms",
                  &Arguments::max_time),
      count_option("--jobs", "number of threads (default: one for each CPU core)", &Arguments::jobs, 1, 4096),
      model_options(), required(hw_option()), setup_options(), map_option(), format_option());
  option_in(options, "--model").required = true;
  option_in(options, "--micro-batches").heading = "";
  option_in(options, "--batch").help = "global batch size, in sequences (default: the best)";
  for (const char* degree : {"--tp", "--pp", "--dp", "--ep"}) {
    std::string& help = option_in(options, degree).help;
    help = help.substr(0, help.rfind('(')) + "(default: the best)";
  }
  return options;
}

Options serve_options() {
  Option format = format_option();
  format.help = "table (the default), json, or csv with a row for each request";
  return listed(required(model_option()), required(hw_option()), setup_options(), map_option(),
                std::move(format), report_option(),
                text_option("--trace", "FILE", "write the requests' timeline for Perfetto", &Arguments::trace,
                            Names::file),
                text_option("--out", "FILE", "write a CSV file with a row for each request", &Arguments::out,
                            Names::file),
                overwrite_option(), serving_options(true));
}

Options plan_options() {
  Options keys = serving_options(true);
  std::erase_if(keys, [](const Option& option) {
    std::string key = option.name.substr(2);
    std::ranges::replace(key, '-', '_');
    return is_planned(key);
  });
  for (const char* degree : {"--tp", "--pp", "--dp", "--ep"}) {
    std::string& help = option_in(keys, degree).help;
    help = help.substr(0, help.rfind('(')) + "(default: the best)";
  }
  std::string& stagger = option_in(keys, "--stagger").help;
  stagger = stagger.substr(0, stagger.rfind('(')) + "(default: on)";
  return listed(
      required(model_option()), required(hw_option()),
      required(count_option("--devices", "most devices that a deployment may use", &Arguments::device_count)),
      count_option("--jobs", "number of threads (default: one for each CPU core)", &Arguments::jobs, 1, 4096),
      setup_options(), format_option(), std::move(keys));
}

Options list_options() { return listed(format_option()); }

Options model_show_options() {
  return listed(
      required(text_option("model", "M", "a preset (see model list), or whatever else run --model takes",
                           &Arguments::model, Names::model)),
      set_option(), file_format_option("--model"));
}

Options hw_show_options() {
  return listed(preset_argument("hardware", "H", &Arguments::hardware, Names::device), set_option(),
                file_format_option("--hw"));
}

Options stack_show_options() {
  return listed(preset_argument("stack", "S", &Arguments::stack, Names::stack), required(hw_option()),
                stack_version_option(), set_option());
}

Options system_show_options() {
  return listed(preset_argument("system", "S", &Arguments::system, Names::system), set_option());
}

Options profile_show_options() {
  Option format = file_format_option("--profile");
  format.help = "toml (the default) for a file that --profile reads, table, json or csv";
  return listed(preset_argument("profile", "P", &Arguments::profile, Names::profile), set_option(),
                std::move(format));
}

Options predict_options() {
  return listed(required(list_option("file", "FILE", "a CSV file in the measurement format",
                                     &Arguments::paths, Names::file, Takes::one)),
                one_of(choices_of<Measured>(),
                       list_option("--quantity", "Q",
                                   "also add predicted_Q: energy_j, hbm_bytes, l2_bytes or memory_bytes",
                                   &Arguments::quantities, Names::nothing)),
                hw_option(), setup_options());
}

Options import_options() {
  return listed(
      required(list_option("file", "FILE",
                           "a PyTorch profiler trace, an Nsight Systems export or a torch.export archive",
                           &Arguments::paths, Names::file, Takes::one)),
      required(text_option("--out", "FILE", "the workload file to write", &Arguments::out, Names::file)),
      text_option("--hw", "H", "the device that a trace was recorded on (default: the one that it names)",
                  &Arguments::hardware, Names::device),
      Option{"--device", "N", "index of the GPU to import from a trace (default: the first)",
             [](Arguments& arguments, const std::string& text) {
               arguments.device = std::to_string(parse_count(text));
             }},
      count_option("--devices", "number of devices that take part in an exported program's collectives",
                   &Arguments::device_count, 1, limits::kDevices),
      overwrite_option(), replay_options());
}

Options validate_options() {
  return listed(
      paths_argument("measurement files or folders of them, or one profiler trace"),
      count_option(
          "--worst",
          "number of worst-predicted rows to show for each file (default: all of one short file, else 3)",
          &Arguments::worst, 0, 1'000'000'000),
      text_option("--ncu", "FILE",
                  "Nsight Compute's CSV export for the measured rows, to compare memory traffic",
                  &Arguments::ncu, Names::file),
      hw_option(), setup_options(), format_option(), report_option(), overwrite_option(), replay_options());
}

Options calibrate_options() {
  const Arguments usual;
  const auto store_prefixes = [](Arguments& arguments, const std::string& text) {
    for (const std::string& prefix : split(text, ',')) {
      if (!prefix.empty()) arguments.fit.push_back(prefix);
    }
  };
  return listed(
      paths_argument("one device's measurement files, or folders of them"),
      required(text_option("--out", "DIR", "the folder for the profile and the stacks", &Arguments::out,
                           Names::folder)),
      switch_option("--overwrite", "replace an earlier calibration in the --out folder",
                    &Arguments::overwrite),
      count_option("--folds", fmt::format("folds of cross-validation; 0 skips it (default: {})", usual.folds),
                   &Arguments::folds, 0, 20),
      count_option("--sample", fmt::format("most rows of a file that a fit uses (default: {})", usual.sample),
                   &Arguments::sample, 20, 1'000'000),
      Option{.name = "--fit",
             .value = "PREFIX,...",
             .help = "fit the parameters with these key prefixes, such as link., or all (default: about a "
                     "dozen that are specific to the chip)",
             .store = store_prefixes,
             .takes = Takes::one_each},
      switch_option("--fresh", "ignore what was fitted on this device before", &Arguments::fresh),
      hw_option(), setup_options(), format_option());
}

Options measure_options() {
  const auto store_shapes = [](Arguments& arguments, const std::string& text) {
    if (!arguments.shapes.empty()) throw InputError("is given twice");
    arguments.shapes = text;
  };
  Options options = listed(
      required(text_option("--out", "FILE", "the file to write", &Arguments::out, Names::file)),
      one_of(choices_of<Instrument>(),
             text_option(
                 "--with", "NAME",
                 "what runs the kernels: probe (tilesim-probe) or torch (default: the probe, if installed)",
                 &Arguments::with)),
      Option{"shapes", "FILE", "the same as --shapes", store_shapes, Names::file},
      Option{"--shapes", "FILE", "a CSV file of shapes, in place of the quick suite", store_shapes,
             Names::file},
      one_of(
          choices_of<BuiltInSuite>(),
          text_option(
              "--suite", "NAME",
              "built-in shapes to time: quick (the default), or chip, whose 30 rows are enough for calibrate",
              &Arguments::suite)),
      switch_option("--describe", "write a hardware file for this GPU, or finish the probe's FILE",
                    &Arguments::describe),
      switch_option("--resume", "keep the rows that the file has, and time the rest", &Arguments::resume),
      switch_option("--overwrite", "replace the --out file if it exists", &Arguments::overwrite),
      text_option("--device", "N", "the CUDA device's number", &Arguments::device),
      text_option("--hw", "H", "the device to name in the hardware column, if the GPU has no preset",
                  &Arguments::hardware, Names::device),
      one_of(choices_of<ProbeStack>(),
             text_option("--stack", "S",
                         "with --model, whose kernels to time: cuda-libraries or probe (default: both)",
                         &Arguments::stack)),
      model_options(), set_option(), map_option());
  // These still parse, so that `measure` can say why it refuses them.
  for (const char* flag : {"--clock-mhz", "--detail", "--fusion", "--memory-reserve", "--sustained-s"})
    option_in(options, flag).heading = "";
  for (Option& option : options) {
    if (option.heading == "Training") option.heading = "";
  }
  option_in(options, "--launch").help = "with torch: graph or eager (default: graph; with --model, both)";
  option_in(options, "--logits").help.insert(0, "with torch: ");
  return options;
}

Options completion_options() {
  return listed(required(
      one_of(choices_of<Shell>(), text_option("shell", "SHELL", "bash, zsh or fish", &Arguments::shell))));
}

Options complete_options() {
  return listed(text_option("line", "LINE", "up to the cursor", &Arguments::line));
}

}  // namespace tilesim::cli
