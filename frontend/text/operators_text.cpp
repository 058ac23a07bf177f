#include "frontend/text/operators_text.hpp"

#include "frontend/text/text_table.hpp"

namespace tilesim {
namespace {

template <Dimension D>
std::string or_dash(Quantity<D> quantity) {
  return quantity.value >= 0.5 ? rounded_text(quantity) : "-";
}

std::string intensity(Flops flops, Bytes bytes) {
  return flops && bytes.value >= 0.5 ? rounded_text((flops / bytes).value) : "-";
}

std::string whole_percent(double share) { return share > 0 ? fmt::format("{:.0f}%", 100 * share) : "-"; }

class OperatorTable {
 public:
  OperatorTable(const Answer& answer, bool wide)
      : hardware_(answer.setup.device.hardware),
        total_(answer.outcome.result.total),
        peak_(hardware_.peak(answer.peak_dtype())),
        wide_(wide),
        table_(headings()) {}

  void add(const std::string& name, const std::string& count, const Metrics& metrics,
           std::string mapping = "", std::span<const KernelResult> kernels = {}) {
    // An operator of a file may run in a faster format than the rest.
    FlopRate peak = peak_;
    for (const KernelResult& kernel : kernels) {
      if (kernel.metrics.flops) peak = max(peak, hardware_.peak(kernel.dtype));
    }
    const MemoryLevel& memory = hardware_.main_memory();
    const Bytes moved = metrics.traffic(hardware_.main_level());
    // A kernel that runs beside another adds less time than it takes.
    const Seconds time = max(metrics.time, metrics.busy);
    std::vector<std::string> cells{name, count, rounded_text(metrics.time),
                                   fmt::format("{:.1f}%", 100 * (metrics.time / total_.time)),
                                   or_dash(metrics.flops)};
    if (wide_) {
      for (std::size_t level = 0; level < hardware_.levels.size(); ++level)
        cells.push_back(or_dash(metrics.traffic(level)));
      if (total_.sent) cells.push_back(or_dash(metrics.sent));
      cells.insert(cells.end(),
                   {intensity(metrics.flops, moved), intensity(metrics.flops, metrics.compulsory)});
    } else {
      const Bandwidth most = memory.bandwidth(hardware_.clock) * copies_of(memory, hardware_);
      cells.insert(cells.end(), {whole_percent(metrics.flops / peak / time),
                                 whole_percent(metrics.flops ? metrics.waste() : 0), or_dash(moved),
                                 whole_percent(moved / most / time)});
    }
    cells.emplace_back(metrics.bound(hardware_));
    if (wide_) cells.push_back(std::move(mapping));
    table_.add(std::move(cells));
  }

  std::string finish() {
    table_.add_rule();
    add("total", "", total_);
    if (!wide_) return table_.text();
    return table_.unfitted_text() +
           fmt::format(
               "FLOP/B counts the simulated {} traffic; ideal counts each operand once ({} in all).\n",
               hardware_.main_memory().name, rounded_text(total_.compulsory));
  }

 private:
  std::vector<std::string> headings() const {
    std::vector<std::string> all{"operator", ">count", ">time", ">share", ">FLOPs"};
    if (!wide_) {
      all.insert(all.end(), {">peak", ">padding", '>' + hardware_.main_memory().name, ">peak", "bound"});
      return all;
    }
    for (const MemoryLevel& level : hardware_.levels) all.push_back('>' + level.name);
    if (total_.sent) all.emplace_back(">link");
    all.insert(all.end(), {">FLOP/B", ">ideal", "bound", "mapping"});
    return all;
  }

  const Hardware& hardware_;
  const Metrics& total_;
  FlopRate peak_;
  bool wide_;
  TextTable table_;
};

}  // namespace

std::string operators_text(const Answer& answer, bool wide) {
  constexpr std::size_t kMostRows = 30;
  constexpr std::size_t kLongestName = 22;
  const std::vector<OpResult>& ops = answer.outcome.result.ops;
  std::vector<Seconds> times;
  times.reserve(ops.size());
  for (const OpResult& op : ops) times.push_back(op.metrics.time);
  std::ranges::sort(times, std::greater{});
  const bool lists_all = wide || ops.size() <= kMostRows;

  OperatorTable table(answer, wide);
  Metrics others;
  Count unlisted = 0;
  for (const OpResult& op : ops) {
    if (!lists_all && op.metrics.time <= times[kMostRows - 1]) {
      others.add(op.metrics, 1);
      ++unlisted;
      continue;
    }
    table.add(wide ? op.name : elided(op.name, kLongestName), fmt::format("{:.0f}", std::max(1.0, op.count)),
              op.metrics, op.algorithm.empty() ? describe(op.mapping) : std::string(op.algorithm),
              op.kernels);
  }
  if (unlisted > 0) table.add(fmt::format("{} others", unlisted), "", others);
  std::string out = table.finish();
  if (answer.run.model && answer.run.layout.devices() > 1)
    out += "Figures are for one device, the busiest.\n";
  if (answer.generates())
    out += fmt::format("Figures are for all the steps together{}.\n",
                       wide ? "; mappings are the prefill's" : "");
  return out;
}

}  // namespace tilesim
