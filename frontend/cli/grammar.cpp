#include "frontend/cli/grammar.hpp"

#include <algorithm>

#include "frontend/cli/command_options.hpp"
#include "frontend/cli/completion.hpp"
#include "frontend/cli/options.hpp"
#include "frontend/cli/reference.hpp"
#include "frontend/commands/listings.hpp"

namespace tilesim::cli {
namespace {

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
