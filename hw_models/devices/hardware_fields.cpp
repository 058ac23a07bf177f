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
  return {"core.in_flight",
          "bytes of loads that one core can have in flight: a size, or a percentage of its SMEM", parse,
          print};
}

void add_level(Fields& fields, MemoryLevel& level) {
  const std::string table = level.name + '.';
  if (!fields.wants(table)) return;
  fields.add(table + "kind", level.kind,
             "kind of memory level: scratchpad, cache or backing (DRAM); none removes the level");
  fields.add(table + "scope", level.scope,
             "which cores share the level: core (private), group or device (all)");
  fields.add(table + "groups", level.groups, {1, limits::kCores},
             "groups of cores that split the level's capacity and bandwidth equally");
  fields.add(table + "parent", level.parent, "name of the next level away from the cores");
  fields.add(table + "capacity", level.capacity, {1, 1e18},
             "size of the level (per core if private); for DRAM, the size that the driver reports");
  fields.add(clocked_field(table + "bandwidth", level.width, level.fixed_bandwidth,
                           "peak bandwidth of the level (per core if private), per clock or per second"));
  fields.add(clocked_field(table + "latency", level.latency_cycles, level.fixed_latency,
                           "unloaded latency of a load from the level, measured from the core"));
  fields.add(table + "energy", level.energy, {0, 1e-6}, "energy per byte requested from the level");
  if (level.on_chip())
    fields.add(table + "idle", level.idle, {}, "leakage power of the level, per unit of capacity");
  fields.add(table + "source", level.source, "where the level's figures come from");
}

void add_compute(Fields& fields, const std::string& table, NearCompute& compute) {
  if (!fields.wants(table)) return;
  fields.add(table + "rate", compute.rate, {0, 1e21},
             "total FLOP/s of the processing-in-memory (PIM) units, in any format; 0 for none");
  fields.add(table + "bandwidth", compute.bandwidth, {0, 1e19},
             "total bandwidth at which the PIM units read the memory's banks");
  fields.add(table + "units", compute.units, {1, limits::kCores}, "number of PIM units that share the work");
  fields.add(table + "flop_energy", compute.flop_energy, {0, 1e-6}, "energy per FLOP of the PIM units");
  fields.add(table + "byte_energy", compute.byte_energy, {0, 1},
             "energy of a byte read by a PIM unit, as a share of the level's energy per byte");
  fields.add(table + "operators", compute.operators,
             "kinds of operator that run on the PIM units when that is faster");
}

void add_fabric(Fields& fields, Mesh& mesh, Dies& dies) {
  fields.add("mesh.link", mesh.link, {0, 1e9},
             "bandwidth of an on-chip mesh (NoC) link, per direction; 0 for a crossbar");
  fields.add("mesh.columns", mesh.columns, {0, limits::kCores},
             "cores in each row of the mesh; 0 for a square mesh");
  fields.add("mesh.hop", mesh.hop, {0, 1e6}, "latency of one mesh hop, through a router and a link");
  fields.add("mesh.energy", mesh.energy, {0, 1e-6}, "energy per byte of one mesh hop");
  fields.add("dies.count", dies.count, {1, 1 << 12},
             "dies (chiplets) that split the cores, shared caches and memory equally");
  fields.add("dies.bandwidth", dies.bandwidth, {0, 1e19},
             "die-to-die bandwidth of one die, per direction; 0 for no limit");
  fields.add("dies.latency", dies.latency, {0, 1}, "extra latency of a load from another die");
  fields.add("dies.energy", dies.energy, {0, 1e-6}, "extra energy per byte from another die");
  fields.add("dies.affinity", dies.affinity, {0, 1},
             "share of the data that software keeps on the die that uses it");
}

void add_prices(Fields& fields, Prices& prices) {
  fields.add("cost.wafer", prices.wafer, {0, 1e9},
             "price of a wafer in dollars; 0 for the process's usual price");
  fields.add("cost.memory_gb", prices.memory_gb, {0, 1e6},
             "price of a GB of main memory in dollars; 0 for the usual price");
  fields.add("cost.defects", prices.defects, {0, 10},
             "defects per square centimetre, which set the yield of dies");
}

void add_core(Fields& fields, Core& core) {
  if (!fields.wants("core.")) return;
  fields.add("core.warp", core.warp, {1, 1024}, "threads in a warp (wavefront)");
  fields.add("core.partitions", core.partitions, {1, 64},
             "warp schedulers in a core (SM), each with its part of the registers");
  fields.add("core.threads", core.threads, {32, 1 << 16}, "most threads resident on one core (SM)");
  fields.add("core.blocks", core.blocks, {1, 256}, "most thread blocks resident on one core (SM)");
  fields.add("core.thread_registers", core.thread_registers, {16, 1 << 16},
             "most registers that one thread can use");
  fields.add("core.register_granule", core.register_granule, {1, 1 << 16},
             "a warp's registers are allocated in multiples of this");
  fields.add("core.smem_granule", core.smem_granule, {1, 1 << 16},
             "a block's shared memory (SMEM) is allocated in multiples of this");
  fields.add("core.smem_reserved", core.smem_reserved, {0, 1 << 20},
             "SMEM that the driver reserves for each block");
  fields.add("core.port", core.port, {0.01, 1e9},
             "bandwidth into one core from the first shared level, usually the L2");
  fields.add("core.request", core.request, {0, 4096},
             "size of the aligned requests that a core's loads are cut into; 0 to ignore alignment");
  fields.add(in_flight_field(core));
  fields.add("core.async_copy", core.async_copy,
             "loads can reach SMEM without passing through registers, as with cp.async");
  fields.add("core.copy_engine", core.copy_engine,
             "a copy engine such as TMA loads whole tiles, so warps can specialise");
  fields.add("core.multicast", core.multicast, "one load can fill the SMEM of several cores in a cluster");
  fields.add("core.sequential", core.sequential,
             "a core runs its blocks one by one as a TPU does, fed by DMA, with results in SMEM");
}

void add_matrix(Fields& fields, MatrixUnit& matrix) {
  if (!fields.wants("matrix.")) return;
  fields.add("matrix.rate", matrix.rate, {1, 1e9},
             "peak rate of one core's matrix unit (tensor cores), for 16-bit operands");
  fields.add("matrix.m", matrix.m, {1, 1024}, "rows (M) of one full-rate matrix instruction (MMA)");
  fields.add("matrix.n", matrix.n, {1, 1024},
             "columns (N) of a matrix instruction come in multiples of this");
  fields.add("matrix.k", matrix.k, {2, 1024}, "depth (K) of one matrix instruction, for 16-bit operands");
  fields.add("matrix.reads_smem", matrix.reads_smem,
             "the matrix unit reads operands from SMEM asynchronously, as with wgmma");
  fields.add("matrix.warp_share", matrix.warp_share, {0.01, 1},
             "share of matrix.rate that the older, warp-level instructions (mma.sync) reach");
  fields.add("matrix.tensor_memory", matrix.tensor_memory, {0, 1e12},
             "size of a core's tensor memory (TMEM), which holds accumulators in place of registers");
  fields.add("matrix.paired", matrix.paired,
             "two cores can run one matrix instruction on shared operands (2-CTA MMA)");
  fields.add("matrix.systolic", matrix.systolic,
             "the matrix unit is made of systolic arrays: rows stream past k x n held weights");
  fields.add("matrix.weight_load", matrix.weight_load, {0, 1e6},
             "cycles to load a systolic array's next weights, which overlaps the streaming of rows");
  for (const DType type : kArithmeticTypes) {
    fields.add(fmt::format("matrix.speed.{}", name_of(type)), matrix.speed[type], {0, 1024},
               "rate in this format, as a multiple of matrix.rate; 0 if the matrix unit lacks it");
  }
}

void add_power(Fields& fields, Hardware& hardware) {
  constexpr Bounds kEnergy{0, 1e-6};
  fields.add("matrix.energy", hardware.matrix.energy, kEnergy,
             "energy per FLOP of the matrix unit for 16-bit operands; other formats scale from it");
  fields.add("vector.energy", hardware.vector_energy, kEnergy, "energy per FP32 FLOP of the vector unit");
  fields.add("matrix.idle", hardware.idle.matrix, {},
             "idle power (leakage and clock trees) of the matrix unit, per unit of matrix.rate");
  fields.add("vector.idle", hardware.idle.vector, {},
             "idle power of the vector unit and SFU, per unit of vector.rate and sfu.rate");
  fields.add("core.idle", hardware.idle.core, {},
             "idle power of one core, apart from its arithmetic units and memories");
  fields.add("power.limit", hardware.power_limit, {1, 1e12}, "power limit of the board (TDP)");
  fields.add("power.board", hardware.idle.board, {},
             "idle power that no clock changes: memory in standby, links and regulators");
}

void add_area(Fields& fields, Hardware& hardware) {
  if (!fields.wants("area.")) return;
  AreaModel& area = hardware.area;
  fields.add("area.source", area.source, "where the area figures come from");
  fields.add("area.process", area.process, {1, 28},
             "process node in nanometres; areas and on-chip energies scale with it");
  fields.add("area.reference_process", area.reference_process, {1, 28},
             "process node, in nanometres, at which this file's areas and energies hold");
  fields.add("area.matrix", area.matrix, {}, "die area of the matrix unit, per unit of matrix.rate");
  fields.add("area.format", area.format, {},
             "die area that each matrix format adds, per unit of its rate times its bits / 16");
  fields.add("area.mesh", area.mesh, {}, "die area of one mesh router and its links, per unit of mesh.link");
  fields.add("area.vector", area.vector, {}, "die area of the vector unit, per unit of vector.rate");
  fields.add("area.sfu", area.sfu, {}, "die area of the SFU, per unit of sfu.rate");
  fields.add("area.link", area.link, {},
             "die area of the links to other devices, per unit of link.bandwidth");
  fields.add("area.core", area.core, {},
             "die area of the rest of one core, with its share of the spare cores");
  fields.add("area.other", area.other, {}, "fixed die area, which no other key changes");
  for (MemoryLevel& level : hardware.levels) {
    const std::string table = fmt::format("area.{}.", level.name);
    fields.add(table + "capacity", level.area.capacity, {},
               "die area of the level's cells, per unit of capacity");
    fields.add(clocked_field(table + "bandwidth", level.area.width, level.area.fixed_bandwidth,
                             "die area of the level's ports or interface, per unit of bandwidth"));
  }
}

}  // namespace

Fields fields_of(Hardware& hardware, const Settings* only) {
  Fields fields(only);
  fields.add("name", hardware.name, "name of the device in results");
  fields.add("architecture", hardware.architecture,
             "architecture, such as sm90, that supplies the keys that a file leaves out");
  fields.add("profile", hardware.profile, "profile that holds the device's fitted parameters");
  fields.add("system", hardware.system, "interconnect that the device uses unless --system names another");
  fields.add("source", hardware.source, "where the device's figures come from");
  fields.add("cores", hardware.cores, {1, limits::kCores},
             "number of cores: NVIDIA SMs, AMD compute units or TPU TensorCores");
  fields.add("clock", hardware.clock, {1e6, 1e12},
             "core clock at which the device reaches its datasheet peak");
  add_core(fields, hardware.core);
  add_matrix(fields, hardware.matrix);
  fields.add("vector.rate", hardware.vector_rate, {0.01, 1e9},
             "peak FP32 rate of one core's vector unit (CUDA cores)");
  fields.add("sfu.rate", hardware.sfu_rate, {0.01, 1e9},
             "rate of exponentials in one core's special function units (SFU)");
  for (MemoryLevel& level : hardware.levels) {
    add_level(fields, level);
    if (level.name == "hbm")
      fields.add("hbm.technology", hardware.memory_technology,
                 "memory type, such as hbm3e or gddr7; sets its energy, interface, stacks and price");
    // Until a file is read, a level's kind is not known.
    const bool may_compute =
        !level.capacity || (level.kind != LevelKind::cache && level.scope == Scope::device);
    if (may_compute) add_compute(fields, level.name + ".compute.", level.compute);
  }
  add_fabric(fields, hardware.mesh, hardware.dies);
  fields.add("link.bandwidth", hardware.link_bandwidth, {},
             "total bandwidth of the links to other devices, such as NVLink, per direction");
  add_power(fields, hardware);
  add_area(fields, hardware);
  fields.add("sram.scaling", hardware.sram_scaling,
             "changing an on-chip level's capacity also scales its latency and energy");
  add_prices(fields, hardware.prices);
  if (fields.lacks_some()) return fields_of(hardware);
  return fields;
}

}  // namespace tilesim
