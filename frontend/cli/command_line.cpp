// The flags of every command, and their help.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "frontend/cli/commands.hpp"
#include "workloads/jobs/job.hpp"

namespace tilesim::cli {
namespace {

std::string formats_for(std::string_view key) {
  if (key == "weight_dtype") return "those of --dtype, fp8_block, int4, mxfp4";
  if (key == "kv_dtype") return "such as fp8 (default: 16 bits)";
  std::vector<std::string> formats;
  formats.reserve(kArithmeticTypes.size());
  for (const DType type : kArithmeticTypes) formats.emplace_back(name_of(type));
  return join(formats, ", ");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tilesim " TILESIM_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(R"(Examples:
  tilesim run --model llama-3-8b --hw h100 --phase decode --batch 32 --seq 4096
  tilesim run --model llama-3-8b --hw h100 --set l2.capacity=x2
  tilesim kernel gemm m=512 n=4096 k=4096 --hw a100
  tilesim sweep --model llama-3-8b --hw h100 --vary l2.capacity=x0.5,x1,x2 --out l2.csv
  tilesim COMMAND --help)");
    add_simulations();
    add_comparison();
    add_sweep();
    add_searches();
    add_listings();
    add_measurements();
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ExtrasError&) {
      throw unknown_argument();
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      // A misspelt flag explains a missing one better than the other way round.
      if (!app_.remaining(true).empty()) throw unknown_argument();
      throw InputError("{}; see --help", error.what());
    }
    for (const auto& [parser, action] : actions_) {
      if (parser->parsed()) return action(arguments_);
    }
    std::fputs(app_.help().c_str(), stderr);
    return kBadInput;
  }

 private:
  using Action = int (*)(const Arguments&);

  CLI::App* command(CLI::App& parent, const char* name, const char* purpose, Action action,
                    const char* examples) {
    CLI::App* parser = parent.add_subcommand(name, purpose);
    parser->footer(fmt::format("Examples:\n{}", examples));
    actions_.emplace_back(parser, action);
    return parser;
  }

  CLI::App* group(const char* name, const char* purpose, const char* example) {
    return app_.add_subcommand(name, purpose)
        ->require_subcommand(0, 1)
        ->footer(fmt::format("Examples:\n  tilesim {0} list\n  tilesim {0} show {1}", name, example));
  }

  void add_format(CLI::App* parser, const char* formats = "table (the default), json or csv") {
    parser->add_option("--format", arguments_.format, formats)->type_name("FORMAT");
  }

  void add_set(CLI::App* parser) {
    parser
        ->add_option("--set", arguments_.set,
                     "change a figure: l2.capacity=100MiB, hbm.bandwidth=x1.5, model.kv_heads=8")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  void add_setup(CLI::App* parser, bool needs_hardware) {
    parser->add_option("--hw", arguments_.hardware, "a preset (see hw list) or a TOML file")
        ->type_name("H")
        ->required(needs_hardware);
    add_surroundings(parser);
  }

  void add_surroundings(CLI::App* parser) {
    parser->add_option("--stack", arguments_.stack, "the software: a preset (see stack list) or a file")
        ->type_name("S");
    parser
        ->add_option("--system", arguments_.system,
                     "the interconnect: a preset (see system list), a TOML file or a SimGrid platform")
        ->type_name("S");
    parser->add_option("--profile", arguments_.profile, "the device's fitted parameters, from calibrate")
        ->type_name("FILE");
    add_set(parser);
  }

  // A job's keys are flags too, so that they are described and checked in one place.
  void add_job_keys(CLI::App* parser, const char* op, const std::vector<std::string>& only = {}) {
    Job job{.op = op};
    const Fields fields = fields_of(job);
    for (const Field& field : fields.all()) {
      if (!only.empty() && std::ranges::count(only, field.key) == 0) continue;
      std::string flag = "--" + field.key;
      std::ranges::replace(flag, '_', '-');
      const auto keep = [this, key = field.key](const std::string& text) {
        arguments_.job.emplace_back(key, text);
      };
      std::string help(field.meaning);
      if (field.key.ends_with("dtype")) help += ": " + formats_for(field.key);
      if (!field.print().empty()) help += fmt::format(" (default: {})", field.print());
      CLI::Option* option = parser->add_option_function<std::string>(flag, keep, help);
      option->type_name(field.quoted ? "NAME" : "N")->group("Workload");
      if (field.key == "place") option->join(',');
    }
  }

  void add_model(CLI::App* parser, bool required) {
    parser
        ->add_option("--model", arguments_.model,
                     "a preset (see model list), a config.json, its folder, or a cached Hugging Face id")
        ->type_name("M")
        ->required(required);
    parser->add_flag("--layer", arguments_.layer, "one layer of the commonest kind, with cold weights");
    parser
        ->add_option("--requests", arguments_.requests,
                     "a mixed batch: a CSV file with seq and context for each sequence")
        ->type_name("FILE");
    add_job_keys(parser, "step");
  }

  // A model, or a file in its place.
  void add_workload(CLI::App* parser) {
    add_model(parser, false);
    parser->add_option("--workload", arguments_.workload, "a JSON file of operators, in place of --model")
        ->type_name("FILE");
  }

  void add_map(CLI::App* parser) {
    parser
        ->add_option("--map", arguments_.map,
                     "pin tile_m, tile_n, tile_k, stages, split, cluster or raster: qkv_proj.tile_m=64")
        ->type_name("OP.KEY=VALUE")
        ->allow_extra_args(false);
  }

  void add_report(CLI::App* parser) {
    parser->add_option("--report", arguments_.report, "write a self-contained HTML report")
        ->type_name("FILE");
  }

  void add_outputs(CLI::App* parser) {
    add_format(parser);
    parser->add_flag("--explain", arguments_.explain, "say what each kernel waited for, and what shaped it");
    add_report(parser);
    parser->add_option("--trace", arguments_.trace, "write a timeline for Perfetto")->type_name("FILE");
    parser->add_option("--graph", arguments_.graph, "write the operator and task graphs for Graphviz")
        ->type_name("FILE");
    parser->add_option("--save-workload", arguments_.save_workload, "write the operators, for --workload")
        ->type_name("FILE");
    parser
        ->add_option("--save-kernels", arguments_.save_kernels, "the same, each as its kernels' declarations")
        ->type_name("FILE");
  }

  void add_comparison() {
    CLI::App* parser =
        command(app_, "compare", "Run a model on several devices or variants, side by side", compare,
                "  tilesim compare --model llama-3-8b --hw a100 --hw h100 --hw b200\n"
                "  tilesim compare --model llama-3-8b --hw h100 --variant l2.capacity=x2 --variant "
                "dtype=fp8,kv_dtype=fp8");
    add_workload(parser);
    parser->add_option("--hw", arguments_.devices, "a preset or a TOML file; the first is the baseline")
        ->type_name("H")
        ->required();
    parser
        ->add_option("--variant", arguments_.variants,
                     "each device again, with options or --set keys changed")
        ->type_name("KEY=VALUE,...")
        ->allow_extra_args(false);
    add_surroundings(parser);
    add_map(parser);
    add_format(parser);
    add_report(parser);
  }

  void add_simulations() {
    CLI::App* parser =
        command(app_, "run", "Simulate one inference step of a model", run,
                "  tilesim run --model llama-2-7b --hw a100 --layer --seq 512\n"
                "  tilesim run --model llama-3-8b --hw h100 --phase generate --seq 1024 --out-len 256\n"
                "  tilesim run --model llama-3-8b --hw h100 --set hbm.bandwidth=4800GB/s --format json");
    add_workload(parser);
    add_setup(parser, true);
    add_map(parser);
    add_outputs(parser);

    parser = command(
        app_, "kernel", "Simulate one operator", kernel,
        "  tilesim kernel gemm m=512 n=4096 k=4096 --hw h100\n"
        "  tilesim kernel gemm m=512 n=4096 k=4096 tile_m=128 tile_n=128 --hw a100 --detail steps\n"
        "  tilesim kernel attention batch=8 q_len=1 kv_len=4096 heads=32 kv_heads=8 head_dim=128 --hw b200\n"
        "  tilesim kernel rmsnorm rows=512 cols=4096 cache=warm --hw l40s");
    std::vector<std::string> ops = known_ops();
    std::erase_if(ops, runs_model);
    parser->add_option("op", arguments_.op, join(ops, ", "))->type_name("OP")->required();
    parser->add_option("keys", arguments_.keys, "its shape, formats and mapping")->type_name("KEY=VALUE");
    add_job_keys(parser, "step",
                 {"dtype", "weight_dtype", "kv_dtype", "attention", "window", "routing", "detail", "launch",
                  "cache", "place", "prefetch", "pattern"});
    add_setup(parser, true);
    add_map(parser);
    add_outputs(parser);
  }

  void add_study_key(CLI::App* parser, const std::string& flag, const char* type, const char* help) {
    const auto keep = [this, key = flag.substr(2)](const std::string& text) {
      arguments_.study.emplace_back(key, text);
    };
    parser->add_option_function<std::string>(flag, keep, help)->type_name(type)->group("Study");
  }

  void add_sweep() {
    CLI::App* parser =
        command(app_, "sweep", "Simulate every combination of some values, a row each", sweep,
                "  tilesim sweep --model llama-3-8b --hw h100 --vary batch=1..256:x2 --vary "
                "hbm.bandwidth=x1,x2 --out a.csv\n"
                "  tilesim sweep gemm n=4096 k=4096 --vary hw=a100,h100 --vary m=64..1024:+64 --out b.csv\n"
                "  tilesim sweep study.toml --out c.csv --report c.html --resume\n"
                "A range is FROM..TO with :+STEP, :xFACTOR, or a number of points as :lin5 or :log5. With "
                "--samples,\n"
                "FROM..TO and FROM..TO:log are continuous.");
    parser->add_option("what", arguments_.keys, "a study file, or a single operator as for kernel")
        ->type_name("STUDY.toml | OP KEY=VALUE");
    parser
        ->add_option("--vary", arguments_.vary,
                     "values and ranges of an option, a --set key, hw, model or stack")
        ->type_name("KEY=A,B,C")
        ->allow_extra_args(false)
        ->group("Study");
    add_study_key(parser, "--samples", "N", "draw so many random points, in place of every combination");
    add_study_key(parser, "--seed", "N", "of the samples (default: 0)");
    add_study_key(parser, "--require", "CONDITION", "of a feasible point: 'time_us<=50ms', 'area_mm2<=814'");
    parser->get_option("--require")->trigger_on_parse();
    add_study_key(parser, "--hold-area", "KEY", "solve for this figure, such as cores, to keep the area");
    add_study_key(parser, "--area-mm2", "N", "the area to hold (default: the baseline's)");
    parser
        ->add_flag_callback(
            "--keep-mappings", [this] { arguments_.study.emplace_back("keep_mappings", "on"); },
            "keep the baseline's tiles, in place of tiling for each point")
        ->group("Study");
    parser->add_option("--out", arguments_.out, "the CSV file to write")->type_name("FILE");
    parser->add_flag("--resume", arguments_.resume, "keep the rows that the file has, and simulate the rest");
    parser->add_flag("--overwrite", arguments_.overwrite, "replace the file and the report");
    parser->add_option("--shard", arguments_.shard, "only part I of N, counted from 1")->type_name("I/N");
    parser->add_option("--jobs", arguments_.jobs, "threads (default: one on each core)")
        ->type_name("N")
        ->check(CLI::Range(1, 4096));
    add_workload(parser);
    add_setup(parser, false);
    add_map(parser);
    add_format(parser, "of the Pareto front: table (the default), json or csv");
    add_report(parser);
  }

  void add_searches() {
    CLI::App* parser = command(
        app_, "sensitivity", "Rank what 10% more and twice as much of each resource buys", sensitivity,
        "  tilesim sensitivity --model llama-3-8b --hw h100 --phase decode --batch 32\n"
        "  tilesim sensitivity gemm m=512 n=4096 k=4096 --hw a100");
    parser->add_option("what", arguments_.keys, "a single operator as for kernel, in place of --model")
        ->type_name("OP KEY=VALUE");
    add_workload(parser);
    add_setup(parser, true);
    add_map(parser);
    add_format(parser);

    parser = command(
        app_, "layouts", "Rank the parallel layouts of a model by throughput", layouts,
        "  tilesim layouts --model llama-3-70b --hw h100 --devices 8 --phase decode --max-time 30ms\n"
        "The batch is searched too, unless --batch gives it. --tp, --pp, --dp or --ep holds that degree.");
    parser->add_option("--devices", arguments_.device_count, "to spread the model over")
        ->type_name("N")
        ->required();
    parser->add_option("--max-time", arguments_.max_time, "the most that time_us may be, with a unit: 50ms")
        ->type_name("TIME");
    add_model(parser, true);
    add_setup(parser, true);
    add_map(parser);
    add_format(parser);
    parser->get_option("--micro-batches")->group("");
    parser->get_option("--batch")->description("sequences in all (default: the best)");
  }

  void add_listings() {
    CLI::App* models = group("model", "List the model presets, or show a model", "llama-3-8b");
    add_format(command(*models, "list", "List the presets", model_list, "  tilesim model list"));
    CLI::App* parser = command(*models, "show", "Show a model's shape, parameters and KV cache", model_show,
                               "  tilesim model show llama-3-8b");
    parser->add_option("model", arguments_.model, "as for run --model")->required();
    add_set(parser);
    add_format(parser, "table, json, csv, or toml for a file that --model reads");

    CLI::App* devices = group("hw", "List the hardware presets, or show a device", "h100");
    add_format(command(*devices, "list", "List the presets", hw_list, "  tilesim hw list"));
    parser = command(*devices, "show", "Show a device's figures and ridge points", hw_show,
                     "  tilesim hw show h100\n  tilesim hw show h100 --set l2.capacity=x2 --format toml");
    parser->add_option("hardware", arguments_.hardware, "a preset or a TOML file")->required();
    add_set(parser);
    add_format(parser, "table, json, csv, or toml for a file that --hw reads");

    CLI::App* stacks = group("stack", "List the software stacks, or show one", "sglang --hw h100");
    command(*stacks, "list", "List the presets", stack_list, "  tilesim stack list");
    parser = command(*stacks, "show", "Print a stack as it is on a device, as a file that --stack reads",
                     stack_show, "  tilesim stack show sglang --hw h100");
    parser->add_option("stack", arguments_.stack, "a preset or a TOML file")->required();
    parser->add_option("--hw", arguments_.hardware, "a preset or a TOML file")->type_name("H")->required();

    CLI::App* systems = group("system", "List the interconnects, or show one", "dgx-h100");
    command(*systems, "list", "List the presets", system_list, "  tilesim system list");
    command(*systems, "show", "Print an interconnect as a file that --system reads", system_show,
            "  tilesim system show dgx-h100")
        ->add_option("system", arguments_.system, "a preset or a TOML file")
        ->required();
  }

  void add_measurements() {
    CLI::App* parser = command(app_, "predict", "Add predicted_us and note to each row of a CSV file",
                               predict, "  tilesim predict shapes.csv --hw h200-sxm");
    parser->add_option("file", arguments_.paths, "in the measurement format")->required()->expected(1);
    add_setup(parser, false);

    parser = command(app_, "validate", "Compare simulated with measured times", validate,
                     "  tilesim validate mine.csv\n  tilesim validate mine.csv --ncu counters.csv");
    parser->add_option("paths", arguments_.paths, "measurement files, or folders of them")->required();
    parser
        ->add_option("--worst", arguments_.worst,
                     "rows to show for each file (default: all of one short file, else 3)")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber);
    parser
        ->add_option("--ncu", arguments_.ncu,
                     "Nsight Compute's CSV export for the same rows: compares traffic")
        ->type_name("FILE");
    add_setup(parser, false);
    add_format(parser);
    add_report(parser);

    parser = command(app_, "calibrate", "Fit a device's physical parameters and its stacks' costs", calibrate,
                     "  tilesim calibrate mine.csv --out fitted");
    parser->add_option("paths", arguments_.paths, "one device's measurement files, or folders of them")
        ->required();
    parser->add_option("--out", arguments_.out, "the folder for the profile and the stacks")
        ->type_name("DIR")
        ->required();
    parser->add_flag("--overwrite", arguments_.overwrite, "replace an earlier calibration in that folder");
    parser->add_option("--folds", arguments_.folds, "of cross-validation; 0 skips it")
        ->type_name("N")
        ->capture_default_str()
        ->check(CLI::Range(0, 20));
    parser->add_option("--sample", arguments_.sample, "most rows of a file that a fit uses")
        ->type_name("N")
        ->capture_default_str()
        ->check(CLI::Range(20, 1000000));
    parser->add_option("--fit", arguments_.fit, "move only the parameters whose keys begin so: link.,launch.")
        ->type_name("PREFIX,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    parser->add_flag("--fresh", arguments_.fresh, "ignore what was fitted on this device before");
    add_setup(parser, false);
    add_format(parser);

    parser = command(app_, "measure", "Time real CUDA kernels on this machine's GPU", measure,
                     "  tilesim measure --out mine.csv\n"
                     "  tilesim measure --model llama-3-8b --seq 2048 --out mine.csv\n"
                     "  tilesim measure --describe --out my-gpu.toml");
    parser->add_option("--out", arguments_.out, "the file to write")->type_name("FILE")->required();
    parser
        ->add_option("shapes,--shapes", arguments_.shapes,
                     "a CSV file of shapes, in place of the quick suite")
        ->type_name("FILE");
    parser->add_flag("--describe", arguments_.describe, "write a hardware file for this GPU");
    parser->add_flag("--resume", arguments_.resume, "keep the rows that the file has, and time the rest");
    parser->add_flag("--overwrite", arguments_.overwrite, "replace the file");
    parser->add_option("--device", arguments_.device, "the CUDA device's number")->type_name("N");
    parser->add_option("--hw", arguments_.hardware, "for the hardware column, if the GPU has no preset")
        ->type_name("H");
    parser->add_option("--stack", arguments_.stack, "with --model: cuda-libraries or probe (default: both)")
        ->type_name("S");
    add_model(parser, false);
    add_set(parser);
    add_map(parser);
    // These still parse, so that `measure` can say why it refuses them.
    for (const char* flag : {"--launch", "--clock-mhz", "--detail", "--logits", "--fusion"})
      parser->get_option(flag)->group("");
  }

  InputError unknown_argument() const {
    const CLI::App* parser = &app_;
    while (!parser->get_subcommands().empty()) parser = parser->get_subcommands().front();
    const std::string word = app_.remaining(true).front();
    std::vector<std::string> known;
    if (word.starts_with('-')) {
      for (const CLI::Option* option : parser->get_options()) {
        if (option->nonpositional()) known.push_back(option->get_name());
      }
      return unknown_name("option", word.substr(0, word.find('=')), known);
    }
    for (const CLI::App* child : parser->get_subcommands(nullptr)) known.push_back(child->get_name());
    return known.empty() ? InputError("unexpected argument '{}'; see --help", word)
                         : unknown_name("command", word, known);
  }

  CLI::App app_{"Simulates transformer inference on accelerators, tile by tile.", "tilesim"};
  Arguments arguments_;
  std::vector<std::pair<const CLI::App*, Action>> actions_;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    const int status = CommandLine().execute(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    fmt::print(stderr, "tilesim: error: {}\n", error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kFailure;
  }
}

}  // namespace tilesim::cli
