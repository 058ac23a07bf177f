// tilesim-probe: times real kernels on this machine's GPU.
#include <iostream>

#include "gpu/bench.hpp"
#include "gpu/discovery.hpp"
#include "host/nvml.hpp"
#include "host/options.hpp"
#include "host/progress.hpp"
#include "host/results.hpp"
#include "host/suites.hpp"

namespace tilesim::probe {
namespace {

Tally run(const std::vector<Job>& jobs, const std::function<std::string(const Job&)>& action) {
  return run_jobs(jobs, action, std::cerr);
}

std::string in_words(const Measurement& measurement) {
  std::string words = with_decimals(measurement.latency_us, 2) + " us, spread " +
                      with_decimals(measurement.spread_pct, 1) + "%, " +
                      with_decimals(measurement.clock_mhz, 0) + " MHz";
  return measurement.draw.watts > 0 ? words + ", " + with_decimals(measurement.draw.watts, 0) + " W" : words;
}

Meter board_meter(const Device& device) {
  const auto nvml = std::make_shared<Nvml>(device.pci_address);
  if (!nvml->obstacle().empty())
    std::cerr << nvml->obstacle() << "\nThere will be no energy; times and clocks are still measured\n";
  return polling_meter([nvml] { return nvml->read(); });
}

int exit_status(const Tally& tally) { return tally.wrong > 0 || tally.done == 0 ? 1 : 0; }

// Shapes are read before the GPU is opened, so that bad input shows on any machine.
struct Request {
  explicit Request(const Options& options) : quick(options.shapes.empty()) {
    if (!quick) {
      shapes = parse_csv(read_file(options.shapes), options.shapes_name);
      check_shapes(shapes);
      for (const std::string& stack : other_stacks(shapes)) {
        std::cerr << "rows of stack `" << stack
                  << "` run as cuda-libraries where a library exists, else as probe\n";
      }
    }
    device = open_device(options.device);
    if (quick) shapes = quick_suite(device.devices_visible);
    if (const std::string obstacle = cudnn_obstacle(device); !obstacle.empty())
      std::cerr << "only the probe's own attention can run: " << obstacle << '\n';
  }

  std::vector<Job> jobs(const Overrides& overrides) const {
    return (quick ? plan_runnable_jobs : plan_jobs)(shapes, device, overrides);
  }

  bool quick;
  Table shapes;
  Device device;
};

int measure(const Options& options) {
  const Request request(options);
  std::vector<Job> jobs = request.jobs({hardware_label(request.device, options.hardware), options.warm});
  Bench bench(request.device, board_meter(request.device));
  const std::optional<double> locked = locked_clock_mhz(request.device, bench.light_load_mhz());
  if (locked)
    std::cerr << "the clock is held at " << with_decimals(*locked, 0) << " MHz, and the rows say so\n";
  ResultsFile results(options.out, output_columns(request.shapes), request.device, options.resume);
  const size_t planned = jobs.size();
  results.drop_finished(jobs);
  const int kept = static_cast<int>(planned - jobs.size());
  if (kept > 0) std::cerr << options.out << " already has " << kept << " of the " << planned << " rows\n";
  Tally tally = run(jobs, [&](const Job& job) {
    Measurement measurement = bench.measure(job);
    measurement.locked_clock_mhz = locked.value_or(0);
    results.append(job, measurement);
    return in_words(measurement);
  });
  tally.done += kept;
  return exit_status(tally);
}

int profile(const Options& options) {
  const Request request(options);
  Bench bench(request.device, nullptr);
  return exit_status(run(request.jobs({"", options.warm}), [&](const Job& job) {
    bench.profile(job, options.steady);
    return "launched";
  }));
}

int describe(const Options& options) {
  const Device device = open_device(options.device);
  std::cerr << "running the microbenchmarks on the " << device.name << '\n';
  const std::string text = hardware_file(device, Bench(device, board_meter(device)).microbenchmarks());
  std::ofstream file(options.out);
  if (!(file << text << std::flush)) throw BadInput("cannot write " + options.out);
  return 0;
}

int self_test(const Options& options) {
  const Device device = open_device(options.device);
  std::cout << device.name << ", driver " << device.driver << ", " << device.libraries << std::endl;
  Bench bench(device, board_meter(device));
  // A library may refuse a shape, but our own kernels have to run all of theirs.
  int refused = 0, missing = 0;
  const auto run_suite = [&](const Table& suite, const std::function<std::string(const Job&)>& action) {
    return run(plan_runnable_jobs(suite, device, {}), action);
  };
  const Tally checks = run_suite(correctness_suite(), [&](const Job& job) {
    try {
      bench.check(job);
    } catch (const Skip&) {
      ++(job.libraries ? refused : missing);
      throw;
    }
    return "correct";
  });
  // Being cold, this row also tries the rotation of operands, besides the gate, the clock and the sensors.
  const Tally timed = run_suite(table_of({"op=gemm m=1024 n=1024 k=1024"}),
                                [&](const Job& job) { return in_words(bench.measure(job)); });
  const bool passed = missing == 0 && exit_status(checks) == 0 && exit_status(timed) == 0;
  std::cout << "self-test " << (passed ? "passed" : "FAILED") << ": " << checks.done << " checks correct, "
            << refused << " refused by a library, " << missing << " of ours not run, "
            << checks.wrong + timed.wrong << " wrong results; timing " << (timed.done > 0 ? "works" : "fails")
            << '\n';
  return passed ? 0 : 1;
}

int dispatch(const Options& options) {
  if (options.mode == Mode::kHelp) {
    std::cout << usage();
    return 0;
  }
  check_paths(options);
  if (options.mode == Mode::kDescribe) return describe(options);
  if (options.mode == Mode::kSelfTest) return self_test(options);
  return options.mode == Mode::kOnce ? profile(options) : measure(options);
}

}  // namespace
}  // namespace tilesim::probe

int main(int argc, char** argv) {
  using namespace tilesim::probe;
  try {
    return dispatch(parse_options(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "tilesim-probe: " << error.what() << '\n';
    return dynamic_cast<const BadInput*>(&error) != nullptr ? 2 : 1;
  }
}
