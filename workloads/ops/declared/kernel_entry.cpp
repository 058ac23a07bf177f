#include "workloads/ops/declared/kernel_entry.hpp"

namespace tilesim::files {
namespace {

constexpr Bounds kDelay{0, 1e12};
constexpr std::string_view kUnseenName = "@unseen";

template <class Io>
void file_keys(Io& io, Mapping& mapping) {
  constexpr Bounds kTile{0, 1 << 20};
  io.may("tile_m", mapping.tile_m, 0, kTile);
  io.may("tile_n", mapping.tile_n, 0, kTile);
  io.may("tile_k", mapping.tile_k, 0, kTile);
  io.may("stages", mapping.stages, 0, kTile);
  io.may("split", mapping.split, 0, kTile);
  io.may("cluster", mapping.cluster, 0, {0, 16});
  io.may("raster", mapping.raster, 0, {0, kLong.high});
  io.may("resident", mapping.resident, 0, kTile);
  io.may("block_m", mapping.block_m, 0, kTile);
  io.may("block_n", mapping.block_n, 0, kTile);
  bool stream_k = mapping.stream_k.value_or(false);
  io.may("stream_k", stream_k, false);
  mapping.stream_k = stream_k;
}

template <class Io>
void file_keys(Io& io, Compute& work) {
  io.may("products", work.products, {}, kAmount);
  io.may("vector", work.vector, {}, kAmount);
  io.may("sfu", work.sfu, {}, kAmount);
  io.may("bookkeeping", work.bookkeeping, {}, kAmount);
  io.may("smem_reads", work.smem_reads, {}, kAmount);
  io.may("smem_writes", work.smem_writes, {}, kAmount);
  io.may("registers", work.registers, {}, kAmount);
}

template <class Io>
void file_keys(Io& io, Raster& raster) {
  constexpr Bounds kSide{1, kMostBlocks};
  io.may("slices", raster.slices, 0, {0, kMostBlocks});
  io.may("rows", raster.rows, 1, kSide);
  io.may("cols", raster.cols, 1, kSide);
  io.may("band", raster.band, 1, kSide);
}

// All but its name, grid, mapping, work and operands.
template <class Io>
void file_keys(Io& io, Kernel& kernel, DType dtype) {
  io.need("family", kernel.family);
  io.may("dtype", kernel.dtype, dtype);
  io.may("threads", kernel.footprint.threads, 256, {1, 1 << 24});
  io.may("thread_registers", kernel.footprint.thread_registers, 32, {0, 1 << 24});
  io.may("smem", kernel.footprint.smem, {}, {0, 1e15});
  io.may("tensor_memory", kernel.footprint.tensor_memory, {}, {0, 1e15});
  io.may("buffers", kernel.buffers, 1, {1, 1024});
  io.may("persistent", kernel.persistent, false);
  io.may("overlaps_epilogue", kernel.overlaps_epilogue, false);
  io.may("overlaps_vector", kernel.overlaps_vector, false);
  io.may("setup", kernel.setup, {}, kDelay);
  io.may("block_sync", kernel.block_sync, {}, kDelay);
  io.may("load_delay", kernel.load_delay, {}, kDelay);
  io.may("array_fill", kernel.step_sync, {}, kDelay);
  io.may("stride", kernel.stride, {}, kAmount);
  io.may("request_share", kernel.request_share, 1, {1e-3, 1});
  io.may("drift", kernel.drift, 0, kDelay);
  io.may("serial_loads", kernel.serial_loads, 0, kDelay);
  io.may("speed", kernel.speed, 1, {1e-6, 100});
}

Flops issued_products(const Kernel& kernel) {
  Flops total;
  for (const Part part : all_values<Part>()) total += kernel.compute[part].products * kernel.runs(part);
  return total;
}

// By default the grid moves the whole tensor once, in equal tiles.
template <class Io>
void file_keys(Io& io, Operand& operand, const Kernel& kernel, Bytes whole, bool tile_given) {
  io.may("part", operand.part, operand.write ? Part::epilogue : Part::loop);
  const double runs = kernel.runs(operand.part);
  if (tile_given) io.may("tile", operand.tile, Bytes{-1}, kAmount);
  const Bytes tiled = operand.tile * runs;
  io.may("footprint", operand.footprint, tile_given && (!whole || tiled < whole) ? tiled : whole, kAmount);
  io.may("requested", operand.requested, tile_given ? tiled : operand.footprint, kAmount);
  if (!tile_given) operand.tile = operand.requested / runs;
  io.may("first_pass", operand.first_pass, 1, {0, 1 + 1e-9});
  io.may("last_pass", operand.last_pass, 1, {0, 1 + 1e-9});
  io.may("groups", operand.groups, 1, {1e-3, 1e6});
  io.may("panel", operand.panel, Panel::declared);
  io.may("multicast", operand.multicast, 1, {1, 16});
  io.may("slide", operand.slide, {}, kAmount);
}

Grid read_grid(Entry& entry) {
  Grid grid;
  const auto add_class = [&](Entry& from) {
    BlockClass& kind = grid.classes.emplace_back();
    from.need("blocks", kind.blocks, {1, kMostBlocks});
    from.may("steps", kind.iterations, 1, {1e-6, 1e15});
  };
  if (const auto classes = entry.find("grid")) {
    for (const Node& node : classes->items(1, kMostItems)) {
      Entry kind(node);
      add_class(kind);
      kind.finish();
    }
  } else {
    add_class(entry);
  }
  entry.may("grid_repeats", grid.repeats, 1, {1, kMostBlocks});
  if (grid.blocks() > kMostBlocks) entry.refuse(fmt::format("has over {:.0e} blocks", kMostBlocks));
  return grid;
}

Operand read_operand(const OperatorReader& in, Entry entry, const Kernel& kernel) {
  if (entry.has("read") == entry.has("write")) entry.refuse("needs either 'read' or 'write'");
  Operand operand{.write = entry.has("write")};
  const Node named = entry.at(operand.write ? "write" : "read");
  const std::string name = named.text();
  Bytes whole;
  if (name == kUnseenName) {
    operand.tensor = kUnseen;
  } else if (name.starts_with('@')) {
    const Json number = name.substr(1);
    operand.tensor = kFirstTemporary + static_cast<TensorId>(Node(number, named.place()).count({0, 1 << 24}));
  } else {
    operand.tensor = in.tensors.named(named);
    whole = in.tensors[operand.tensor].bytes;
  }
  if (!whole && !entry.has("tile") && !entry.has("footprint"))
    entry.refuse("a temporary needs tile or footprint");
  file_keys(entry, operand, kernel, whole, entry.has("tile"));
  if (const auto rereads = entry.find("rereads")) {
    for (std::size_t index = 0; const Node& node : rereads->items(0, operand.rereads.size())) {
      const std::vector<Node> pair = node.items(2, 3);
      // Rounding leaves a library's own kernel a little under none.
      pair[0].get(operand.rereads[index].bytes, {-1, kAmount.high});
      Reread& reread = operand.rereads[index++];
      pair[1].get(reread.distance, kAmount);
      if (pair.size() > 2) pair[2].get(reread.spread, {0, reread.distance.value * kSlack});
    }
  }
  entry.finish();
  if (whole && !in.tensors.details(operand.tensor).wraps && operand.footprint > whole * kSlack) {
    entry.refuse(fmt::format("its footprint is {} bytes, and tensor '{}' has {}", operand.footprint.value,
                             name, whole.value));
  }
  return operand;
}

Json operand_json(const OperatorWriter& op, Operand operand, const Kernel& kernel) {
  Written out;
  const bool named = operand.tensor < kUnseen;
  std::string name(kUnseenName);
  if (named) name = op.names[operand.tensor];
  if (operand.tensor > kUnseen) name = fmt::format("@{}", operand.tensor - kFirstTemporary);
  out.need(operand.write ? "write" : "read", name);
  const bool even = named && operand.tile == operand.requested / kernel.runs(operand.part);
  file_keys(out, operand, kernel, named ? op.tensors[operand.tensor].bytes : Bytes{}, !even);
  for (const auto& [bytes, distance, spread] : operand.rereads) {
    if (!bytes) continue;
    out.json["rereads"].push_back(Json::array({Written::of(bytes), Written::of(distance)}));
    if (spread) out.json["rereads"].back().push_back(Written::of(spread));
  }
  return std::move(out.json);
}

}  // namespace

void read_kernel(const OperatorReader& in, Entry& entry, Declaration& declaration) {
  Kernel& kernel = declaration.kernels.emplace_back();
  const auto name = entry.find("name");
  kernel.name = declaration.names->emplace_back(name ? reported(name_in(*name)) : in.op.name).c_str();
  file_keys(entry, kernel, in.dtype);
  kernel.grid = read_grid(entry);
  const auto nested = [&](const std::string& key, auto& value) {
    const auto node = entry.find(key);
    if (!node) return;
    Entry inner(*node);
    file_keys(inner, value);
    inner.finish();
  };
  nested("mapping", kernel.mapping);
  nested("raster", kernel.raster);
  for (const Part part : all_values<Part>()) nested(std::string(name_of(part)), kernel.compute[part]);
  if (const Raster& raster = kernel.raster;
      product(raster.slices, raster.rows, raster.cols) > kernel.grid.blocks() * kSlack)
    entry.refuse("its raster has more tiles than its grid has blocks");
  entry.may("useful", kernel.useful, issued_products(kernel), kAmount);
  for (const Node& node : entry.at("operands").items(1, kMostUses))
    kernel.operands.push_back(read_operand(in, Entry(node), kernel));
  if (kernel.touched() < Bytes{kSize.low})
    entry.refuse(fmt::format("kernel '{}' touches no data", kernel.name));
  if (issued_products(kernel)) in.needs_arithmetic(entry, kernel.dtype);
  for (const Bytes size : {kernel.footprint.smem, kernel.footprint.tensor_memory}) {
    if (size && size < Bytes{kSize.low}) entry.refuse("smem and tensor_memory are sizes in bytes");
  }
  in.needs.footprints.emplace_back(fmt::format("{}: kernel '{}'", entry.place(), kernel.name),
                                   kernel.footprint);
}

Json kernel_json(const OperatorWriter& op, Kernel kernel) {
  Written out;
  out.need("name", std::string(kernel.name));
  file_keys(out, kernel, op.dtype);
  std::vector<Json> classes;
  for (const BlockClass& kind : kernel.grid.classes)
    classes.push_back({{"blocks", kind.blocks}, {"steps", Written::of(kind.iterations)}});
  add_list(out, "grid", std::move(classes));
  out.may("grid_repeats", kernel.grid.repeats, 1);
  const auto nested = [&](const std::string& key, auto& value) {
    Written inner;
    file_keys(inner, value);
    if (!inner.json.empty()) out.json[key] = std::move(inner.json);
  };
  nested("mapping", kernel.mapping);
  nested("raster", kernel.raster);
  for (const Part part : all_values<Part>()) nested(std::string(name_of(part)), kernel.compute[part]);
  out.may("useful", kernel.useful, issued_products(kernel));
  for (const Operand& operand : kernel.operands)
    out.json["operands"].push_back(operand_json(op, operand, kernel));
  return std::move(out.json);
}

}  // namespace tilesim::files
