#include "frontend/cli/grammar.hpp"

#include <algorithm>

#include "frontend/cli/completion.hpp"
#include "frontend/cli/options.hpp"
#include "frontend/cli/reference.hpp"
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

// A key of a study file.
Option study_option(const char* name, const char* value, const char* help, Names names = Names::nothing) {
  return {name, value, help,
          [key = name + 2](Arguments& arguments, const std::string& text) {
            arguments.study.emplace_back(key, text);
          },
          names};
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

Option file_format_option(const char* reader) {
  Option option = format_option();
  option.help = fmt::format("table (the default), json, csv, or toml for a file that {} reads", reader);
  option.choices = choices_of<ShowFormat>();
  return option;
}

Options model_show_options() {
  return listed(
      required(text_option("model", "M", "a preset (see model list), or whatever else run --model takes",
                           &Arguments::model, Names::model)),
      set_option(), file_format_option("--model"));
}

Option preset_argument(const char* name, const char* value, std::string Arguments::*member, Names names) {
  return required(text_option(name, value, "a preset or a TOML file", member, names));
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

Option paths_argument(const char* help) {
  return required(list_option("paths", "PATH", help, &Arguments::paths, Names::file, Takes::list));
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

constexpr Command kProgram{
    "", "", "Simulates transformer inference, serving and training on accelerators, tile by tile.", R"(
  tilesim run --model llama-3-8b --hw h100 --phase decode --batch 32 --seq 4096
  tilesim run --model llama-3.2-1b --hw h100 --phase train --batch 4 --seq 2048
  tilesim run --model llama-3-8b --hw h100 --set l2.capacity=x2
  tilesim kernel gemm m=512 n=4096 k=4096 --hw a100
  tilesim sweep --model llama-3-8b --hw h100 --vary l2.capacity=x0.5,x1,x2 --out l2.csv
  tilesim COMMAND --help)"};

constexpr Command kCommands[] = {
    {"", "run", "Simulate one inference or training step of a model", R"(
  tilesim run --model llama-2-7b --hw a100 --layer --seq 512
  tilesim run --model llama-3-8b --hw h100 --phase generate --seq 1024 --out-len 256
  tilesim run --model llama-3.2-1b --hw h100 --phase train --batch 4 --seq 2048
  tilesim run --model llama-3-8b --hw h100 --set hbm.bandwidth=4800GB/s --format json)",
     run_options, run},
    {"", "kernel", "Simulate one operator", R"(
  tilesim kernel gemm m=512 n=4096 k=4096 --hw h100
  tilesim kernel gemm m=512 n=4096 k=4096 tile_m=128 tile_n=128 --hw a100 --detail steps
  tilesim kernel attention batch=8 q_len=1 kv_len=4096 heads=32 kv_heads=8 head_dim=128 --hw b200
  tilesim kernel rmsnorm rows=512 cols=4096 cache=warm --hw l40s)",
     kernel_options, kernel},
    {"", "serve", "Simulate a server under a load: its latency, throughput and energy", R"(
  tilesim serve --model llama-3-8b --hw h100 --concurrency 64 --seq 1024 --out-len 256
  tilesim serve --model llama-3-70b --hw h100 --tp 4 --replicas 2 --rate 8 --report server.html
  tilesim serve --model llama-3-8b --hw h100 --arrivals trace.csv --stack vllm
Without --concurrency, --rate or --arrivals, the load is 32 clients.)",
     serve_options, serve},
    {"", "plan", "Rank deployments by the throughput that meets latency limits", R"(
  tilesim plan --model llama-3-70b --hw h100 --devices 16 --max-ttft 2s --max-tpot 40ms
The limits are on the means over a closed loop. --tp, --pp, --dp or --ep holds that degree.)",
     plan_options, plan},
    {"", "compare", "Run a model on several devices or variants, side by side", R"(
  tilesim compare --model llama-3-8b --hw a100 --hw h100 --hw b200
  tilesim compare --model llama-3-8b --hw h100 --variant l2.capacity=x2 --variant dtype=fp8,kv_dtype=fp8)",
     compare_options, compare},
    {"", "sweep", "Simulate every combination of some values, a row each", R"(
  tilesim sweep --model llama-3-8b --hw h100 --vary batch=1..256:x2 --vary cores=66,132 --out a.csv
  tilesim sweep gemm n=4096 k=4096 --vary hw=a100,h100 --vary m=64..1024:+64 --out b.csv
  tilesim sweep study.toml --out c.csv --report c.html --resume
A range is FROM..TO with :+STEP, :xFACTOR, or a number of points as :lin5 or :log5. With --samples,
FROM..TO and FROM..TO:log are continuous.)",
     sweep_options, sweep},
    {"", "sensitivity", "Rank hardware resources by the gain from 10% more, and from double", R"(
  tilesim sensitivity --model llama-3-8b --hw h100 --phase decode --batch 32
  tilesim sensitivity gemm m=512 n=4096 k=4096 --hw a100
  tilesim sensitivity study.toml)",
     sensitivity_options, sensitivity},
    {"", "optimize", "Search a study's grid for its best point, without simulating it all", R"(
  tilesim optimize study.toml --objectives time_us
  tilesim optimize --model llama-3-8b --hw h100 --vary cores=64..256:+4 --vary l2.capacity=x0.25..x4:log9 \
    --require 'cost_usd<=2500' --require buildable)",
     optimize_options, optimize},
    {"", "layouts", "Rank the parallel layouts of a model by throughput", R"(
  tilesim layouts --model llama-3-70b --hw h100 --devices 8 --phase decode --max-time 30ms
The batch is searched too, unless --batch gives it. --tp, --pp, --dp or --ep holds that degree.)",
     layouts_options, layouts},

    {"", "model", "List the model presets, or show a model"},
    {"model", "list", "List the presets", "\n  tilesim model list", list_options, model_list},
    {"model", "show", "Show a model's shape, parameters and KV cache", "\n  tilesim model show llama-3-8b",
     model_show_options, model_show},
    {"", "hw", "List the hardware presets, or show a device"},
    {"hw", "list", "List the presets", "\n  tilesim hw list", list_options, hw_list},
    {"hw", "show", "Show a device's figures and ridge points", R"(
  tilesim hw show h100
  tilesim hw show h100 --set l2.capacity=x2 --format toml)",
     hw_show_options, hw_show},
    {"", "profile", "List the devices' fitted parameters, or show one set"},
    {"profile", "list", "List the presets", "\n  tilesim profile list", list_options, profile_list},
    {"profile", "show", "Print a profile as a file that --profile reads", "\n  tilesim profile show h100-sxm",
     profile_show_options, profile_show},
    {"", "stack", "List the software stacks, or show one"},
    {"stack", "list", "List the presets", "\n  tilesim stack list", list_options, stack_list},
    {"stack", "show", "Print a stack as it is on a device, as a file that --stack reads",
     "\n  tilesim stack show sglang --hw h100", stack_show_options, stack_show},
    {"", "system", "List the interconnects, or show one"},
    {"system", "list", "List the presets", "\n  tilesim system list", list_options, system_list},
    {"system", "show", "Print an interconnect as a file that --system reads",
     "\n  tilesim system show dgx-h100", system_show_options, system_show},

    {"", "predict", "Add predicted_us, note and expected_error_pct to a CSV file's rows",
     "\n  tilesim predict shapes.csv --hw h200-sxm --quantity energy_j", predict_options, predict},
    {"", "validate", "Compare simulated with measured time, energy, traffic and memory", R"(
  tilesim validate mine.csv
  tilesim validate mine.csv --ncu counters.csv
  tilesim validate trace.json.gz --report trace.html)",
     validate_options, validate},
    {"", "import", "Turn a profiler's trace or an exported PyTorch program into a workload", R"(
  tilesim import trace.json.gz --out step.json
  tilesim import model.pt2 --out model.json)",
     import_options, import_file},
    {"", "calibrate", "Fit a device's profile and its host's costs to measurements",
     "\n  tilesim calibrate mine.csv --out fitted", calibrate_options, calibrate},
    {"", "measure", "Time real CUDA kernels on this machine's GPU", R"(
  tilesim measure --out mine.csv
  tilesim measure --model llama-3-8b --seq 2048 --out mine.csv
  tilesim measure --with torch --model qwen3-8b --batch 8 --out steps.csv
  tilesim measure --describe --out my-gpu.toml)",
     measure_options, measure},

    {"", "completion", "Print the script that completes tilesim's arguments in a shell", R"(
  tilesim completion bash
To load it in each new shell, add one line:
  to ~/.bashrc                   source <(tilesim completion bash)
  to ~/.zshrc, after compinit    source <(tilesim completion zsh)
  to ~/.config/fish/config.fish  tilesim completion fish | source)",
     completion_options, completion},
    {"", "__reference", "", "", [] { return Options(); }, reference},
    {"", "__complete", "", "", complete_options, complete},
};

}  // namespace

std::string Command::full_name() const {
  return fmt::format("tilesim{}{}{}{}", group.empty() ? "" : " ", group, name.empty() ? "" : " ", name);
}

std::vector<const Command*> commands_in(const Command& parent) {
  std::vector<const Command*> found;
  for (const Command& command : kCommands) {
    if (command.group == parent.name && !command.purpose.empty()) found.push_back(&command);
  }
  return found;
}

const Command& take_command(std::span<const std::string>& words) {
  const Command* found = &kProgram;
  while (found->options == nullptr && !words.empty()) {
    const Command* next = std::ranges::find_if(kCommands, [&](const Command& command) {
      return command.group == found->name && command.name == words.front();
    });
    if (next == std::end(kCommands)) break;
    found = next;
    words = words.subspan(1);
  }
  return *found;
}

const Option* find_option(const Options& options, std::string_view name) {
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

}  // namespace tilesim::cli
