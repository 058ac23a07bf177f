#include "workloads/compile/in_memory.hpp"

#include "workloads/ops/registry/registry.hpp"

namespace tilesim {
namespace {

// The memory as a device of its own. A unit is a core that multiplies in any format, straight from its banks.
Device units_of(const Device& device, std::size_t level) {
  Device units = device;
  Hardware& hardware = units.hardware;
  const NearCompute& compute = device.hardware.shared_levels()[level].compute;
  hardware.cores = compute.units;
  hardware.mesh = {};
  hardware.dies = {};
  const auto each = hardware.clock * as_double(compute.units);
  hardware.core.port = compute.bandwidth / each;
  hardware.core.sequential = true;
  hardware.matrix.rate = compute.rate / each;
  hardware.matrix.speed.fill(1);
  for (MemoryLevel& other : hardware.levels) other.latency_cycles = {};
  MemoryLevel& banks = hardware.levels[2 + level];
  banks.width = {};
  banks.fixed_bandwidth = compute.bandwidth;
  // A unit reads its own bank in order, so nothing conflicts or queues, and it has no code to load.
  units.profile.families[Family::rows] = {.matrix_share = 1,
                                          .port_share = 1,
                                          .queueing = 0,
                                          .lockstep_loss = 0,
                                          .step_latency = {},
                                          .load_latency = {},
                                          .block_latency = {},
                                          .kernel_latency = {}};
  return units;
}

}  // namespace

InMemory::InMemory(const OpGraph& graph, const Device& device) : graph_(graph), hardware_(device.hardware) {
  const auto levels = hardware_.shared_levels();
  const auto computing =
      std::ranges::find_if(levels, [](const MemoryLevel& level) { return bool(level.compute.rate); });
  if (computing == levels.end()) return;
  memory_ = &*computing;
  level_ = static_cast<std::size_t>(computing - levels.begin());
  kinds_ = split(memory_->compute.operators, ',');
  for (const std::string& kind : kinds_) {
    at_place(memory_->name + ".compute.operators", [&] {
      if (!operator_type(kind).reads_stored)
        throw InputError(
            "{} multiplies no weights or cache, so it would never run there; attention and gemm do", kind);
    });
  }
  units_ = std::make_shared<Device>(units_of(device, level_));
}

bool InMemory::holds(const Use& read, const Residency& residency) const {
  if (graph_.tensors[read.tensor].role == Role::activations) return false;
  const TensorLocation* location = residency.location(read.tensor);
  const Shares shares = location != nullptr ? location->shares : Shares{};
  return level_ == hardware_.caches() ? shares == Shares{} : shares[level_] >= 1;
}

// A block is one unit's part. The units take turns at the memory's pins, for their inputs and their results.
Kernel InMemory::declare(const Operator& op, Bytes held, Bytes inputs, Bytes outputs) const {
  constexpr Bytes kRow{1024};
  constexpr double kMostSteps = 64;
  const Count blocks = std::min(memory_->compute.units, to_count(held / kRow));
  const double iterations = std::min(kMostSteps, std::ceil(held / kRow / as_double(blocks)));
  Kernel kernel{.name = "in_memory",
                .mapping = {.resident = 1},
                .footprint = {.threads = hardware_.core.warp, .thread_registers = 1},
                .grid = {{{blocks, iterations}}},
                .useful = useful_flops(op),
                .buffers = 2};
  kernel.compute[Part::loop].products = kernel.useful / kernel.grid.iterations();
  kernel.stream(kUnseen, Part::loop, false, held);
  // As many bytes as a unit's port would carry in that time.
  const auto at_pins = [&](Bytes bytes) {
    return bytes * (units_->hardware.core.port * hardware_.clock / memory_->bandwidth(hardware_.clock));
  };
  kernel.operands.push_back({.tensor = kUnseen, .part = Part::prologue, .tile = at_pins(inputs)});
  kernel.operands.push_back(
      {.tensor = kUnseen, .part = Part::epilogue, .write = true, .tile = at_pins(outputs)});
  return kernel;
}

std::shared_ptr<const CompiledKernel> InMemory::compile(const Operator& op,
                                                        const Residency& residency) const {
  if (memory_ == nullptr || std::ranges::count(kinds_, op.type().name) == 0) return nullptr;
  Bytes held;
  Bytes inputs;
  Bytes outputs;
  for (const Use& read : op.reads) (holds(read, residency) ? held : inputs) += read.bytes;
  for (const Use& write : op.writes) outputs += write.bytes;
  const NearCompute& compute = memory_->compute;
  if (max(held / compute.bandwidth, useful_flops(op) / compute.rate) >=
      held / memory_->bandwidth(hardware_.clock))
    return nullptr;

  KernelTraffic traffic;
  traffic.parts[Part::loop].reads[level_] = held;
  traffic.wait[level_] = 1;
  auto compiled = std::make_shared<CompiledKernel>(
      place(declare(op, held, inputs, outputs), traffic, *units_), *units_, 1);
  compiled->in_memory = units_;
  // The rest of the device sees only the inputs go in and the results come out.
  Metrics& work = compiled->work = {.flops = useful_flops(op), .issued_flops = useful_flops(op)};
  const std::size_t own = 2 + level_;
  work.level_energy[own] = held * memory_->energy * compute.byte_energy + work.flops * compute.flop_energy;
  for (std::size_t level = 2; level <= own; ++level) {
    if (level != own && hardware_.levels[level].kind != LevelKind::cache) continue;
    work.writes[level] = inputs;
    work.reads[level] = outputs;
    work.level_energy[level] += (inputs + outputs) * hardware_.levels[level].energy;
    work.energy += work.level_energy[level];
  }
  return compiled;
}

}  // namespace tilesim
