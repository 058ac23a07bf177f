// The keys of a hardware file.
#include "hw_models/devices/hardware_file.hpp"
#include "support/limits.hpp"

namespace tilesim {
namespace {

// A figure that may be typed per clock or per second. Loading moves it to the side that suits its level.
template <Dimension PerClock, Dimension Fixed>
Field clocked_field(std::string key, Quantity<PerClock>& per_clock, Quantity<Fixed>& fixed,
                    std::string_view meaning) {
  const auto parse = [&per_clock, &fixed](std::string_view text) {
    if (const auto scale = parse_scale(text)) {
      per_clock *= *scale;
      fixed *= *scale;
    } else {
      const Reading reading = parse_reading(text, {PerClock, Fixed});
      per_clock.value = reading.dimension == PerClock ? reading.value : 0;
      fixed.value = reading.dimension == Fixed ? reading.value : 0;
    }
    const double value = per_clock.value + fixed.value;
    if (value != 0 && !(value >= 1e-30 && value < 1e20)) throw InputError("'{}' is out of range", text);
  };
  return {std::move(key), meaning, parse,
          [&per_clock, &fixed] { return per_clock ? exact_text(per_clock) : exact_text(fixed); }};
}

Field in_flight_field(Core& core) {
  const auto parse = [&core](std::string_view typed) {
    const std::string_view text = trim(typed);
    if (const auto scale = parse_scale(text)) {
      core.in_flight_share *= *scale;
      core.fixed_in_flight *= *scale;
    } else {
      const bool share = text.ends_with('%');
      core.in_flight_share = share ? parse_number(trim(text.substr(0, text.size() - 1))) / 100 : 0;
      core.fixed_in_flight.value = share ? 0 : parse_reading(text, {Dimension{.byte = 1}}).value;
    }
    const double value = core.in_flight_share + core.fixed_in_flight.value;
    if (!(value >= 1e-6 && value < 1e18)) throw InputError("'{}' is out of range", text);
  };
  const auto print = [&core] {
    return core.fixed_in_flight ? exact_text(core.fixed_in_flight)
                                : fmt::format("{:.15g}%", 100 * core.in_flight_share);
  };
  return {"core.in_flight", "loads that a core can have under way: a size, or a share of its SMEM", parse,
          print};
}

void add_level(Fields& fields, MemoryLevel& level) {
  const std::string table = level.name + '.';
  if (!fields.wants(table)) return;
  fields.add(table + "kind", level.kind, "scratchpad, cache or backing; none removes it");
  fields.add(table + "scope", level.scope, "core, group or device: who shares it");
  fields.add(table + "groups", level.groups, {1, limits::kCores},
             "of cores, each with its part of the whole");
  fields.add(table + "parent", level.parent, "the next level out");
  fields.add(table + "capacity", level.capacity, {1, 1e18},
             "nominal for a cache; for DRAM, what the driver reports");
  fields.add(clocked_field(table + "bandwidth", level.width, level.fixed_bandwidth, "nominal"));
  fields.add(
      clocked_field(table + "latency", level.latency_cycles, level.fixed_latency, "unloaded, from the core"));
  fields.add(table + "energy", level.energy, {0, 1e-6}, "of a byte asked of this level");
  if (level.on_chip()) fields.add(table + "idle", level.idle, {}, "leakage of its cells");
  fields.add(table + "source", level.source, "");
}

void add_compute(Fields& fields, const std::string& table, NearCompute& compute) {
  if (!fields.wants(table)) return;
  fields.add(table + "rate", compute.rate, {0, 1e21},
             "of all the units beside its banks, in any format; 0 for none");
  fields.add(table + "bandwidth", compute.bandwidth, {0, 1e19}, "at which they read the banks");
  fields.add(table + "units", compute.units, {1, limits::kCores}, "that share the work");
  fields.add(table + "flop_energy", compute.flop_energy, {0, 1e-6}, "of their arithmetic");
  fields.add(table + "byte_energy", compute.byte_energy, {0, 1},
             "of a byte that they read, over one that leaves");
  fields.add(table + "operators", compute.operators, "the kinds that run there, where that is faster");
}

void add_fabric(Fields& fields, Mesh& mesh, Dies& dies) {
  fields.add("mesh.link", mesh.link, {0, 1e9}, "between two neighbouring cores, each way; 0 for a crossbar");
  fields.add("mesh.columns", mesh.columns, {0, limits::kCores}, "cores in a row of the mesh; 0 for a square");
  fields.add("mesh.hop", mesh.hop, {0, 1e6}, "to cross one router and link");
  fields.add("mesh.energy", mesh.energy, {0, 1e-6}, "of a byte, for each hop");
  fields.add("dies.count", dies.count, {1, 1 << 12},
             "that divide the cores, the shared caches and the memory");
  fields.add("dies.bandwidth", dies.bandwidth, {0, 1e19},
             "of one die to the others, each way; 0 for no limit");
  fields.add("dies.latency", dies.latency, {0, 1}, "that a load from another die adds");
  fields.add("dies.energy", dies.energy, {0, 1e-6}, "that a byte from another die adds");
  fields.add("dies.affinity", dies.affinity, {0, 1},
             "share of the data that software keeps on the die that uses it");
}

void add_prices(Fields& fields, Prices& prices) {
  fields.add("cost.wafer", prices.wafer, {0, 1e9}, "dollars for a wafer; 0 for the process's usual price");
  fields.add("cost.memory_gb", prices.memory_gb, {0, 1e6},
             "dollars for a GB of main memory; 0 for the usual price");
  fields.add("cost.defects", prices.defects, {0, 10}, "that spoil a die, in a square centimetre");
}

void add_core(Fields& fields, Core& core) {
  if (!fields.wants("core.")) return;
  fields.add("core.warp", core.warp, {1, 1024}, "threads that issue together");
  fields.add("core.partitions", core.partitions, {1, 64}, "schedulers, each with its part of the registers");
  fields.add("core.threads", core.threads, {32, 1 << 16}, "most resident threads");
  fields.add("core.blocks", core.blocks, {1, 256}, "most resident blocks");
  fields.add("core.thread_registers", core.thread_registers, {16, 1 << 16}, "most registers of one thread");
  fields.add("core.register_granule", core.register_granule, {1, 1 << 16},
             "a warp's registers come in multiples");
  fields.add("core.smem_granule", core.smem_granule, {1, 1 << 16}, "a block's SMEM comes in multiples");
  fields.add("core.smem_reserved", core.smem_reserved, {0, 1 << 20}, "kept by the driver for each block");
  fields.add("core.port", core.port, {0.01, 1e9}, "from the first shared level into one core");
  fields.add("core.request", core.request, {0, 4096},
             "loads cross the port in aligned pieces of this size; 0 to ignore alignment");
  fields.add(in_flight_field(core));
  fields.add("core.async_copy", core.async_copy, "loads reach SMEM without passing through registers");
  fields.add("core.copy_engine", core.copy_engine, "a unit loads whole tiles, so warps can specialise");
  fields.add("core.multicast", core.multicast, "one load can fill the SMEM of several cores");
  fields.add("core.sequential", core.sequential, "runs a grid in sequence, fed by DMA, with results in SMEM");
}

void add_matrix(Fields& fields, MatrixUnit& matrix) {
  if (!fields.wants("matrix.")) return;
  fields.add("matrix.rate", matrix.rate, {1, 1e9}, "per core, for 16-bit operands");
  fields.add("matrix.m", matrix.m, {1, 1024}, "rows of one full-rate instruction");
  fields.add("matrix.n", matrix.n, {1, 1024}, "its columns come in multiples");
  fields.add("matrix.k", matrix.k, {2, 1024}, "its depth, for 16-bit operands");
  fields.add("matrix.reads_smem", matrix.reads_smem, "takes operands from SMEM, asynchronously");
  fields.add("matrix.warp_share", matrix.warp_share, {0.01, 1},
             "of its rate that the older, warp-level instructions reach");
  fields.add("matrix.tensor_memory", matrix.tensor_memory, {0, 1e12},
             "holds accumulators in place of registers");
  fields.add("matrix.paired", matrix.paired, "two cores can run one instruction on shared operands");
  fields.add("matrix.systolic", matrix.systolic, "arrays hold k x n weights, and rows stream through them");
  fields.add("matrix.weight_load", matrix.weight_load, {0, 1e6},
             "to load an array's next weights, while rows stream");
  for (const DType type : kArithmeticTypes) {
    fields.add(fmt::format("matrix.speed.{}", name_of(type)), matrix.speed[type], {0, 1024},
               "multiple of matrix.rate; 0 if lacking");
  }
}

void add_power(Fields& fields, Hardware& hardware) {
  constexpr Bounds kEnergy{0, 1e-6};
  fields.add("matrix.energy", hardware.matrix.energy, kEnergy, "for 16-bit operands; it follows their width");
  fields.add("vector.energy", hardware.vector_energy, kEnergy, "of FP32 work");
  fields.add("matrix.idle", hardware.idle.matrix, {}, "leakage and clock trees, for matrix.rate");
  fields.add("vector.idle", hardware.idle.vector, {}, "the same, for vector.rate and sfu.rate");
  fields.add("core.idle", hardware.idle.core, {}, "the same, of the rest of a core");
  fields.add("power.limit", hardware.power_limit, {1, 1e12}, "of the board");
  fields.add("power.board", hardware.idle.board, {}, "memory in standby, links and regulators, at any clock");
}

void add_area(Fields& fields, Hardware& hardware) {
  if (!fields.wants("area.")) return;
  AreaModel& area = hardware.area;
  fields.add("area.source", area.source, "");
  fields.add("area.process", area.process, {1, 28}, "in nanometres; areas and on-chip energies follow it");
  fields.add("area.reference_process", area.reference_process, {1, 28}, "that this file's figures hold for");
  fields.add("area.matrix", area.matrix, {}, "for matrix.rate");
  fields.add("area.format", area.format, {}, "for each format, by its rate times its width over 16 bits");
  fields.add("area.mesh", area.mesh, {}, "for one router and its links, by mesh.link");
  fields.add("area.vector", area.vector, {}, "for vector.rate");
  fields.add("area.sfu", area.sfu, {}, "for sfu.rate");
  fields.add("area.link", area.link, {}, "for link.bandwidth");
  fields.add("area.core", area.core, {}, "the rest of a core, and its share of the spare ones");
  fields.add("area.other", area.other, {}, "what no figure changes");
  for (MemoryLevel& level : hardware.levels) {
    const std::string table = fmt::format("area.{}.", level.name);
    fields.add(table + "capacity", level.area.capacity, {}, "for its cells");
    fields.add(clocked_field(table + "bandwidth", level.area.width, level.area.fixed_bandwidth,
                             "for its ports or interface"));
  }
}

}  // namespace

Fields fields_of(Hardware& hardware, const Settings* only) {
  Fields fields(only);
  fields.add("name", hardware.name, "");
  fields.add("architecture", hardware.architecture, "supplies whatever a file leaves out");
  fields.add("profile", hardware.profile, "its fitted parameters");
  fields.add("system", hardware.system, "the interconnect that it usually comes in");
  fields.add("source", hardware.source, "");
  fields.add("cores", hardware.cores, {1, limits::kCores}, "SMs, compute units or TensorCores");
  fields.add("clock", hardware.clock, {1e6, 1e12}, "the clock that gives the datasheet peak");
  add_core(fields, hardware.core);
  add_matrix(fields, hardware.matrix);
  fields.add("vector.rate", hardware.vector_rate, {0.01, 1e9}, "per core, FP32");
  fields.add("sfu.rate", hardware.sfu_rate, {0.01, 1e9}, "exponentials per core");
  for (MemoryLevel& level : hardware.levels) {
    add_level(fields, level);
    if (level.name == "hbm")
      fields.add("hbm.technology", hardware.memory_technology,
                 "sets its energy, interface, stacks and price");
    // Until a file is read, a level's kind is not known.
    const bool may_compute =
        !level.capacity || (level.kind != LevelKind::cache && level.scope == Scope::device);
    if (may_compute) add_compute(fields, level.name + ".compute.", level.compute);
  }
  add_fabric(fields, hardware.mesh, hardware.dies);
  fields.add("link.bandwidth", hardware.link_bandwidth, {}, "to other devices, per direction");
  add_power(fields, hardware);
  add_area(fields, hardware);
  fields.add("sram.scaling", hardware.sram_scaling,
             "a changed capacity changes that level's latency and energy");
  add_prices(fields, hardware.prices);
  if (fields.lacks_some()) return fields_of(hardware);
  return fields;
}

}  // namespace tilesim
