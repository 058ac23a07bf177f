#include "validate/layer_shapes.hpp"

#include <algorithm>

#include "hw_models/devices/hardware_file.hpp"
#include "support/csv.hpp"
#include "validate/suite.hpp"

namespace tilesim {
namespace {

bool is_half(DType type) { return type == DType::fp16 || type == DType::bf16; }

Settings cells_of(std::string_view op, std::initializer_list<std::pair<const char*, Count>> metrics) {
  Settings cells{{"op", std::string(op)}};
  for (const auto& [column, figure] : metrics) cells.emplace_back(column, std::to_string(figure));
  return cells;
}

// Removes a cell, and returns its text.
std::string take(Settings& cells, std::string_view column) {
  const auto cell = std::ranges::find(cells, column, &Setting::first);
  if (cell == cells.end()) return "";
  std::string text = cell->second;
  cells.erase(cell);
  return text;
}

bool same_work(const Operator& a, const Operator& b) {
  return a.name == b.name && a.type().name == b.type().name && useful_flops(a) == useful_flops(b) &&
         compulsory_bytes(a) == compulsory_bytes(b);
}

class ShapeWriter {
 public:
  ShapeWriter(const Run& run, const std::optional<Hardware>& hardware, std::optional<ProbeStack> only)
      : run_(run),
        model_(*run.model),
        // The GPU is unknown until the probe starts, so the formats are those of one that has them all.
        hardware_(hardware ? *hardware : load_hardware("b200")),
        names_format_(hardware || run.step.dtype || run.step.weight_dtype || run.step.kv_dtype),
        only_(only) {}

  LayerShapes write() {
    Step step = run_.step;
    step.layer = true;
    step.fusion = false;
    const bool decodes_later = step.phase == Phase::generate && step.out_len > 1;
    if (step.phase == Phase::generate) step.phase = Phase::prefill;
    add_step(step);
    if (decodes_later) {
      step.phase = Phase::decode;
      step.seq += std::exchange(step.context, 0) + step.out_len - 1;
      add_step(step);
    }
    if (rows_.empty())
      throw InputError("the probe can time nothing of this layer: {}", join(left_out_, "; "));
    return {csv(), left_out_};
  }

 private:
  struct Row {
    std::vector<std::string> operators;
    Settings cells;
  };

  std::vector<Operator> operators(const Model& model, const Step& step) const {
    return build_graph(model, step, resolve_precision(model, step, hardware_), {}).segments.front().ops;
  }

  void add_step(const Step& step) {
    const std::vector<Operator> ops = operators(model_, step);
    std::vector<std::string> known;
    for (const Operator& op : ops) {
      known.push_back(op.name);
      add(op);
    }
    for (const auto& pin : run_.conditions.pins) {
      if (std::ranges::count(known, pin.first) == 0)
        at_place("--map", [&] { throw unknown_name("operator", pin.first, known); });
    }
    add_layer(step, ops);
  }

  void leave_out(const std::string& name, std::string_view reason) {
    std::string remark = fmt::format("{}: {}", name, reason);
    if (std::ranges::count(left_out_, remark) == 0) left_out_.push_back(std::move(remark));
  }

  // Operators of one shape share a row.
  void add_row(const std::string& name, Settings cells, DType dtype, ProbeStack stack) {
    if (names_format_ || dtype != DType::bf16) cells.emplace_back("dtype", name_of(dtype));
    cells.emplace_back("stack", name_of(stack));
    auto row = std::ranges::find(rows_, cells, &Row::cells);
    if (row == rows_.end()) row = rows_.insert(row, {{}, std::move(cells)});
    if (std::ranges::count(row->operators, name) == 0) row->operators.push_back(name);
  }

  Settings pins(const std::string& name, bool pinnable) const {
    const auto pinned = run_.conditions.pins.find(name);
    if (pinned == run_.conditions.pins.end()) return {};
    if (!pinnable)
      throw InputError("--map: {}: only the probe's own GEMM and flash attention take pins", name);
    Mapping mapping = pinned->second;
    if (mapping.cluster > 0 || mapping.raster > 0 || mapping.stream_k)
      throw InputError("--map: {}: the probe pins only tile_m, tile_n, tile_k, stages and split", name);
    Settings cells;
    const Fields fields = fields_of(mapping);
    for (const Field& field : fields.all()) {
      if (!field.print().empty() && field.print() != "0") cells.emplace_back(field.key, field.print());
    }
    return cells;
  }

  void add_on_stacks(const std::string& name, Settings cells, DType dtype, bool in_libraries, bool in_probe) {
    in_libraries = in_libraries && only_ != ProbeStack::probe;
    in_probe = in_probe && only_ != ProbeStack::libraries;
    const Settings pinned = pins(name, in_probe);
    if (!in_libraries && !in_probe) leave_out(name, "this stack has no kernel for it");
    if (in_libraries) add_row(name, cells, dtype, ProbeStack::libraries);
    cells.insert(cells.end(), pinned.begin(), pinned.end());
    if (in_probe) add_row(name, cells, dtype, ProbeStack::probe);
  }

  // The probe has kernels of its own for these ops, and a library's for the first two.
  void add(const Operator& op) {
    constexpr auto kKernels =
        names("gemm", "attention", "rmsnorm", "layernorm", "softmax", "gelu", "silu_mul", "add", "rope");
    const std::string kind(op.type().name);
    const auto* const kernel = std::ranges::find(kKernels, kind);
    if (!op.type().takes_pins) pins(op.name, false);
    if (kernel == kKernels.end())
      return leave_out(op.name, fmt::format("the probe has no {} kernel to time on its own", kind));
    for (Settings cells : op.type().keys_of(op)) {
      const DType dtype = parse_name<DType>(take(cells, "dtype"));
      const std::string second = take(cells, "weight_dtype") + take(cells, "kv_dtype");
      const bool in_library =
          kernel < kKernels.begin() + 2 && std::ranges::count(cells, Setting{"attention", "standard"}) == 0;
      const bool narrow = kernel == kKernels.begin() && dtype == DType::fp8;
      if (!(is_half(dtype) || narrow) || (!second.empty() && second != name_of(dtype))) {
        return leave_out(op.name, fmt::format("the probe has no {} of {}{}", kind, name_of(dtype),
                                              second.empty() ? "" : " by " + second));
      }
      cells.insert(cells.begin(), {"op", kind});
      if (op.type().takes_pins) {
        pins(op.name, in_library);
        add_on_stacks(op.name, cells, dtype, in_library, !narrow);
      } else {
        add_row(op.name, cells, dtype, ProbeStack::probe);
      }
    }
  }

  // The row names no model, so it must be the very layer that its geometry alone spells out.
  void add_layer(const Step& step, const std::vector<Operator>& ops) {
    const std::string name = "the whole layer";
    if (!step.requests.empty()) return leave_out(name, "the probe's layer takes no mixed batch");
    const auto core = std::ranges::find_if(ops, [](const Operator& op) {
      return op.name.ends_with("attention") && !op.type().keys_of(op).empty();
    });
    constexpr auto kUnlike =
        "the probe's layer is a 16-bit Llama's: RMSNorm, rotary positions, SwiGLU, no biases";
    if (core == ops.end() || model_.intermediate == 0) return leave_out(name, kUnlike);
    Settings attention = core->type().keys_of(*core).front();
    const DType dtype = parse_name<DType>(take(attention, "dtype"));
    const Count window = parse_count(take(attention, "window"));
    Settings cells = cells_of("layer", {{"hidden", model_.hidden},
                                        {"heads", model_.heads},
                                        {"kv_heads", model_.kv_heads},
                                        {"head_dim", model_.head_dim},
                                        {"intermediate", model_.intermediate}});
    Step plain = step;
    plain.dtype = plain.weight_dtype = plain.kv_dtype = dtype;
    plain.window = window;
    plain.layer_index = -1;
    if (!is_half(dtype) ||
        !std::ranges::equal(ops, operators(spelled_out_model({cells.begin() + 1, cells.end()}), plain),
                            same_work)) {
      return leave_out(name, kUnlike);
    }
    cells.insert(cells.end(), {{"phase", std::string(name_of(step.phase))},
                               {"batch", std::to_string(step.batch)},
                               {"seq", std::to_string(step.seq)},
                               {"context", std::to_string(step.context)},
                               {"window", std::to_string(window)},
                               {"attention", std::string(name_of(step.attention))}});
    add_on_stacks("layer", cells, dtype, step.attention == AttentionAlgorithm::flash, true);
  }

  std::string csv() const {
    std::vector<std::string> columns{"operator", "stack"};
    for (const Row& row : rows_) {
      for (const Setting& cell : row.cells) {
        if (std::ranges::count(columns, cell.first) == 0) columns.push_back(cell.first);
      }
    }
    std::string text = csv_line(columns);
    for (const Row& row : rows_) {
      std::vector<std::string> line(columns.size());
      line.front() = join(row.operators, "+");
      for (const auto& [column, value] : row.cells)
        line[static_cast<std::size_t>(std::ranges::find(columns, column) - columns.begin())] = value;
      text += csv_line(line);
    }
    return text;
  }

  const Run& run_;
  const Model& model_;
  Hardware hardware_;
  bool names_format_;
  std::optional<ProbeStack> only_;
  std::vector<Row> rows_;
  std::vector<std::string> left_out_;
};

}  // namespace

LayerShapes layer_shapes(const Run& run, const std::optional<Hardware>& hardware,
                         std::optional<ProbeStack> only) {
  if (run.layout.devices() * run.layout.ep > 1)
    throw InputError("tp, pp, dp, ep: the probe runs a layer on one device");
  if (run.step.phase == Phase::train) throw InputError("phase: the probe has no kernels for training");
  if (run.step.pattern) throw InputError("pattern: the probe has no kernel for attention patterns");
  return ShapeWriter(run, hardware, only).write();
}

}  // namespace tilesim
