#include "host/plan.hpp"

#include <algorithm>

#include "host/errors.hpp"
#include "host/mapping.hpp"

namespace tilesim::probe {
namespace {

constexpr std::pair<const char*, int Mapping::*> kMappingColumns[] = {{"tile_m", &Mapping::tile_m},
                                                                      {"tile_n", &Mapping::tile_n},
                                                                      {"tile_k", &Mapping::tile_k},
                                                                      {"stages", &Mapping::stages},
                                                                      {"split", &Mapping::split}};

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Columns that describe some other run of the shape, and would be false of this one.
bool is_stale(const std::string& column) {
  return contains({"hardware", "stack_version", "note", "tilesim_note", "expected_error_pct", "cluster",
                   "raster", "hbm_bytes", "l2_bytes", "memory_bytes"},
                  column) ||
         column.starts_with("predicted_") || contains(measured_columns(), column) ||
         std::any_of(std::begin(kMappingColumns), std::end(kMappingColumns),
                     [&](const auto& mapped) { return column == mapped.first; });
}

// Why no library can run the shape; empty if one can.
std::string library_obstacle(const Shape& shape, const Device& device) {
  if (shape.op == Op::kGemm) return "";
  if (is_collective(shape.op)) return device.has_nccl ? "" : "the probe was built without NCCL";
  if (shape.op != Op::kAttention && shape.op != Op::kLayer)
    return "no library has this operator; use stack=probe";
  if (shape.standard_attention) return "no library has standard attention; use stack=probe";
  return cudnn_obstacle(device);
}

bool uses_libraries(const std::string& stack, const Shape& shape, const Device& device) {
  if (stack == "probe") {
    if (is_collective(shape.op)) throw Skip("collectives need stack=nccl");
    if (shape.dtype == Dtype::kFp8) throw Skip("our GEMM takes fp16 or bf16; use stack=cuda-libraries");
    return false;
  }
  const std::string obstacle = library_obstacle(shape, device);
  if (!obstacle.empty() && (stack == "cuda-libraries" || is_collective(shape.op))) throw Skip(obstacle);
  return obstacle.empty();
}

void check_device(const Job& job, const Device& device) {
  const Shape& shape = job.shape;
  const bool ampere =
      shape.op == Op::kAttention || shape.op == Op::kLayer || (shape.op == Op::kGemm && !job.libraries);
  if (ampere && device.capability < 80) throw Skip("this kernel needs sm_80 or later");
  if (shape.dtype == Dtype::kBf16 && device.capability < 80) throw Skip("bf16 needs sm_80 or later");
  if (shape.dtype == Dtype::kFp8 && device.capability < 89) throw Skip("fp8 needs sm_89 or later");
  if (is_collective(shape.op) && shape.devices < 2) throw Skip("a collective needs two devices or more");
  if (shape.devices > device.devices_visible) {
    throw Skip("it needs " + std::to_string(shape.devices) + " GPUs, and " +
               std::to_string(device.devices_visible) + " can be seen");
  }
}

Mapping own_mapping(const Shape& shape, int cores) {
  if (shape.op == Op::kGemm) return choose_gemm(shape.batch, shape.m, shape.n, shape.mapping, cores).mapping;
  if (shape.op == Op::kAttention && !shape.standard_attention) {
    return choose_attention(shape.attention, shape.mapping, cores).mapping;
  }
  return {};
}

void plan(Job& job, const Device& device, const Overrides& overrides) {
  Shape& shape = job.shape;
  Cells& cells = job.cells;
  shape = parse_shape(cells, device.capability < 80 ? Dtype::kFp16 : Dtype::kBf16);
  job.libraries = uses_libraries(lower_case(cell(cells, "stack")), shape, device);
  check_device(job, device);
  shape.mapping = job.libraries ? Mapping{} : own_mapping(shape, device.cores);
  // In the measurement format, a read is one pass out of many over the same data.
  const bool repeats_itself = is_collective(shape.op) || shape.op == Op::kRead;
  job.warm = repeats_itself || overrides.warm.value_or(parse_cache(cells).value_or(false));

  std::erase_if(cells, [](const auto& entry) { return is_stale(entry.first); });
  if (!overrides.hardware.empty()) cells["hardware"] = overrides.hardware;
  cells["op"] = lower_case(cells["op"]);
  cells["stack"] = is_collective(shape.op) ? "nccl" : job.libraries ? "cuda-libraries" : "probe";
  cells["cache"] = job.warm ? "warm" : "cold";
  cells["launch"] = is_collective(shape.op) ? "eager" : shape.op == Op::kRead ? "kernel" : "graph";
  if (shape.dtype == Dtype::kFp16) cells["dtype"] = "fp16";
  if (shape.dtype == Dtype::kBf16) cells["dtype"] = "bf16";
  if (shape.dtype == Dtype::kFp8) cells["dtype"] = cells["weight_dtype"] = "fp8";
  for (const auto& [column, figure] : kMappingColumns) {
    if (shape.mapping.*figure > 0) cells[column] = std::to_string(shape.mapping.*figure);
  }
}

}  // namespace

std::vector<Job> plan_jobs(const Table& shapes, const Device& device, const Overrides& overrides) {
  std::vector<Job> jobs;
  for (const Row& row : shapes.rows) {
    Job& job = jobs.emplace_back();
    job.number = static_cast<int>(jobs.size());
    job.cells = row.cells;
    try {
      plan(job, device, overrides);
    } catch (const Skip& reason) {
      job.skip = reason.what();
    }
  }
  return jobs;
}

std::vector<Job> plan_runnable_jobs(const Table& shapes, const Device& device, const Overrides& overrides) {
  std::vector<Job> jobs = plan_jobs(shapes, device, overrides);
  std::erase_if(jobs, [](const Job& job) { return !job.skip.empty(); });
  int number = 0;
  for (Job& job : jobs) job.number = ++number;
  return jobs;
}

std::set<std::string> other_stacks(const Table& shapes) {
  std::set<std::string> stacks;
  for (const Row& row : shapes.rows) stacks.insert(lower_case(cell(row.cells, "stack")));
  for (const char* known : {"", "probe", "cuda-libraries", "nccl"}) stacks.erase(known);
  return stacks;
}

std::vector<std::string> output_columns(const Table& shapes) {
  std::vector<std::string> columns{"hardware", "stack", "launch", "cache", "op"};
  const auto add = [&](const std::string& column) {
    if (!contains(columns, column)) columns.push_back(column);
  };
  for (const std::string& column : shapes.columns) {
    if (!is_stale(column)) add(column);
  }
  add("dtype");
  add("weight_dtype");
  for (const auto& mapped : kMappingColumns) add(mapped.first);
  for (const std::string& column : measured_columns()) add(column);
  return columns;
}

const std::vector<std::string>& measured_columns() {
  static const std::vector<std::string> columns{
      "clock_mhz", "latency_us",         "energy_j", "sustained_s", "mean_clock_mhz", "spread_pct",
      "samples",   "measured_clock_mhz", "device",   "driver",      "libraries"};
  return columns;
}

}  // namespace tilesim::probe
