#include "validate/description.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "hw_models/devices/energies.hpp"
#include "support/csv.hpp"
#include "support/files.hpp"
#include "support/roots.hpp"
#include "validate/harness/benchmark.hpp"
#include "workloads/run/setup.hpp"
#include "workloads/run/workload.hpp"

namespace tilesim {
namespace {

constexpr std::string_view kRowMark = "#: ";
constexpr std::string_view kFittedMark = "# fitted to the microbenchmarks";

// The text is edited in place, to keep its comments, so it has to be laid out as the probe does it.
std::string read_draft(const std::filesystem::path& file) {
  std::string text = read_text(file);
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  if (has(kFittedMark)) throw InputError("{}: is finished already", file.string());
  const std::size_t last_table = text.rfind("\n[");
  if (!has(kRowMark) || !has("\n[l2]\n") || !has("\n[hbm]\n") || has("\nenergy") || !text.ends_with('\n') ||
      !text.substr(last_table).starts_with("\n[measured]\n")) {
    throw InputError("{}: is not a hardware file as tilesim-probe --describe writes it", file.string());
  }
  return text;
}

struct Microbenchmark {
  std::string name;
  Bytes read;
  Run run;
  Stack stack;
  Seconds time;
  Hertz clock;
};

std::vector<Microbenchmark> listed_microbenchmarks(const std::string& text, const Device& device) {
  std::string rows;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with(kRowMark)) rows += line.substr(kRowMark.size()) + '\n';
  }
  const CsvTable table = parse_csv(rows, "the probe's hardware file", "op");
  std::vector<Microbenchmark> listed;
  for (const CsvRow& row : table.rows) {
    RunSpec spec{.op = std::string(table.cell(row, "op"))};
    for (const std::string& key : table.columns) {
      if (is_run_key(key) && !table.cell(row, key).empty()) spec.change(key, table.cell(row, key));
    }
    const Count bytes = table.cell(row, "bytes").empty() ? 0 : parse_count(table.cell(row, "bytes"));
    std::vector<std::string> warnings;
    listed.push_back({bytes > 0 ? fmt::format("reading {} MiB", bytes >> 20) : "the large GEMM",
                      Bytes{as_double(bytes)}, parse_run(spec, open_sources(), warnings),
                      load_stack(table.cell(row, "stack"), device),
                      microseconds(parse_number(table.cell(row, "latency_us"))),
                      Hertz{parse_number(table.cell(row, "measured_clock_mhz")) * 1e6}});
  }
  if (listed.size() < 3) throw InputError("the probe's hardware file lists fewer than three microbenchmarks");
  return listed;
}

// The microbenchmarks are reads, by rising size from one that L2 holds, and then a GEMM.
class ChipFit {
 public:
  explicit ChipFit(const std::filesystem::path& file)
      : text_(read_draft(file)),
        device_(load_setup({file.string()}).device),
        parameters_(parameters_of(device_.profile)),
        listed_(listed_microbenchmarks(text_, device_)) {
    for (MemoryLevel& level : std::span(device_.hardware.levels).subspan(2))
      parameters_.add(level.name + ".energy", level.energy, {2e-12, 400e-12}, "");
  }

  Description finish() {
    const std::span<const Microbenchmark> reads = std::span(listed_).first(listed_.size() - 1);
    const Microbenchmark& gemm = listed_.back();
    fit_usable_cache(reads);
    solve("gemm.matrix_share", [&] { return 1 - at_measured_clock(gemm) / gemm.time; });
    fit_clock("l2.energy", reads.first(1));
    fit_clock("hbm.energy", reads.last(1));
    fit_clock("l2.energy", reads);
    // What the GEMM asks of the other SRAMs must not move the reads.
    note_given_energy(device_.hardware, "l2.energy", parameters_.find("l2.energy")->print());
    moved_.insert("l2.energy");
    fit_clock("power.matrix_energy", {&gemm, 1});
    fit_clock("power.sram_energy", {&gemm, 1});

    Description result{fitted_text(), {}};
    for (const Microbenchmark& one : listed_) {
      const Seconds time = simulated(one.run, one.stack, device_).total.time;
      if (std::abs(time / one.time - 1) <= 0.05) continue;
      result.misses.push_back(fmt::format("{} took {:.4g} us, and this file simulates it in {:.4g} us",
                                          one.name, in_microseconds(one.time), in_microseconds(time)));
    }
    return result;
  }

 private:
  static Result simulated(const Run& run, const Stack& stack, const Device& device) {
    return Workload(run, {device, stack}).simulate(device, stack).result;
  }

  // With the power limit out of the way, so that rates are fitted apart from energies.
  Seconds at_measured_clock(const Microbenchmark& one) const {
    Device unlimited = device_;
    unlimited.hardware.power_limit *= 1000;
    Run run = one.run;
    run.conditions.clock = one.clock;
    return simulated(run, one.stack, unlimited).total.time;
  }

  std::string fitted_text() const {
    std::string text = text_;
    for (const std::string& key : moved_) {
      const Field& field = *parameters_.find(key);
      const std::string value =
          fmt::format(" = {}  {}\n", field.quoted ? toml_string(field.print()) : field.print(), kFittedMark);
      if (const std::string level = key.substr(0, key.find('.')); device_.hardware.has_level(level)) {
        const std::string table = fmt::format("\n[{}]\n", level);
        text.insert(text.find(table) + table.size(), "energy" + value);
        continue;
      }
      if (const std::size_t at = text.find('\n' + key + " = "); at != std::string::npos)
        text.erase(at, text.find('\n', at + 1) - at);
      // The file ends with its [measured] table.
      text.append(key).append(value);
    }
    return text;
  }

  // `excess` is a relative error that rises with the parameter. One that is right already stays inherited.
  void solve(const std::string& key, const std::function<double()>& excess) {
    if (std::abs(excess()) < 0.01) return;
    const Field& field = *parameters_.find(key);
    const auto excess_at = [&](double value) {
      *field.number = value;
      adopt_energies(device_.hardware, device_.profile.power.energies);
      return excess();
    };
    excess_at(parse_number(fmt::format("{:.4g}", find_root(excess_at, field.bounds.low, field.bounds.high))));
    note_given_energy(device_.hardware, key, field.print());
    moved_.insert(key);
  }

  // Any energy that is low enough leaves the clock at its peak, so the aim is the one at which the hungriest
  // of these just begins to fall under the clock that it had.
  void fit_clock(const std::string& key, std::span<const Microbenchmark> some) {
    const Hertz peak = device_.hardware.clock;
    solve(key, [&] {
      double slowest = 0;
      for (const Microbenchmark& one : some) {
        // Heat and voltage take a few percent off a clock without the power limit having a part in it.
        const Hertz aim = one.clock < peak * 0.97 ? one.clock : peak;
        slowest = std::max<double>(slowest, aim / simulated(one.run, one.stack, device_).clock);
      }
      return slowest - 1.005;
    });
  }

  // Between all hits and none lie only a read or two, so many pairs fit. The nearest to the inherited wins.
  void fit_usable_cache(std::span<const Microbenchmark> reads) {
    constexpr int kSteps = 48;
    double& usable = device_.profile.cache_usable;
    double& spread = device_.profile.cache_spread;
    const std::pair inherited(usable, spread);
    const auto misfit = [&] {
      double sum = 1e-3 * (std::pow(usable - inherited.first, 2) + std::pow(spread - inherited.second, 2));
      for (const Microbenchmark& read : reads) {
        if (read.read < device_.hardware.shared_levels().front().capacity * 3)
          sum += std::pow(at_measured_clock(read) / read.time - 1, 2);
      }
      return sum;
    };
    const auto along = [&](const char* key, int step) {
      const Bounds bounds = parameters_.find(key)->bounds;
      return std::lerp(bounds.low, bounds.high, 1.0 * step / kSteps);
    };
    std::pair best(misfit(), inherited);
    for (int i = 0; i <= kSteps; ++i) {
      for (int j = 0; j <= kSteps; ++j) {
        usable = along("cache.usable", i);
        spread = along("cache.spread", j);
        best = std::min(best, {misfit(), {usable, spread}});
      }
    }
    std::tie(usable, spread) = best.second;
    moved_.insert({"cache.usable", "cache.spread"});
  }

  std::string text_;
  Device device_;
  Fields parameters_;
  std::vector<Microbenchmark> listed_;
  std::set<std::string> moved_;
};

}  // namespace

Description finish_description(const std::filesystem::path& file) { return ChipFit(file).finish(); }

}  // namespace tilesim
