#include "workloads/files/graph_reader.hpp"

#include <cmath>
#include <set>

#include "workloads/files/checks.hpp"
#include "workloads/files/keys.hpp"
#include "workloads/graph/pattern_text.hpp"

namespace tilesim::files {
namespace {

constexpr std::size_t kMostItems = 1 << 16;
constexpr std::size_t kMostUses = 256;

std::string reported(const std::string& name) { return name.substr(0, name.find(kAnother)); }

std::string name_in(const Node& node) {
  std::string name = node.text();
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  if (reported(name).empty() || name.front() == '@' || std::ranges::any_of(name, is_control))
    node.refuse("a name is one line of text that starts with neither @ nor #");
  return name;
}

// A figure that tensors imply, or 0 where they imply none.
Count implied(double value) { return value >= 1 && value <= kExtent.high ? std::llround(value) : 0; }

Shape shape_named(const Node& node) {
  const std::string kind = lower(trim(node.text()));
  std::vector<Shape> shapes{Gemm{}, Attention{}, Attention{.latent = true}, Moe{}, UserKernel{}};
  for (const RowKind row : all_values<RowKind>()) shapes.emplace_back(RowOp{row});
  for (const CollectiveKind collective : all_values<CollectiveKind>())
    shapes.emplace_back(
        Collective{.kind = collective, .devices = collective == CollectiveKind::send ? 2 : 0});
  std::vector<std::string> known;
  for (const Shape& shape : shapes) {
    if (known.emplace_back(kind_of(shape)) == kind) return shape;
  }
  node.refuse(unknown_name("op", kind, known).what());
}

Grid read_grid(Entry& entry) {
  constexpr double kMostBlocks = 1e15;
  Grid grid;
  const auto add_class = [&](Entry& from) {
    BlockClass& kind = grid.classes.emplace_back();
    from.need("blocks", kind.blocks, {1, kMostBlocks});
    from.may("steps", kind.steps, 1, {1e-6, 1e15});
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

class GraphReader {
 public:
  GraphReader(DType dtype, WorkloadFile& file) : dtype_(dtype), file_(file) {}

  OpGraph read(Entry& entry) {
    for (const Node& node : entry.at("tensors").items(1, kMostItems)) read_tensor(Entry(node));
    if (const auto segments = entry.find("segments")) {
      for (const Node& node : segments->items(1, kMostItems)) {
        Entry segment(node);
        read_segment(segment);
        segment.finish();
      }
    } else {
      read_segment(entry);
    }
    entry.may("sampled", graph_.sampled, 0, {0, kLong.high});
    entry.may("copies", graph_.copies, 1, {1, 2});
    check_order(graph_, carried_, places_);
    return std::move(graph_);
  }

 private:
  struct Details {
    DType dtype;
    double width;        // its last extent, where it has a shape
    bool wraps = false;  // more may pass through it than it holds
  };

  void read_tensor(Entry entry) {
    const std::string name = name_in(entry.at("name"));
    if (!ids_.emplace(name, static_cast<TensorId>(graph_.tensors.size())).second)
      entry.refuse(fmt::format("there is already a tensor '{}'", name));
    Tensor& tensor = graph_.tensors.emplace_back(Tensor{reported(name)});
    Details& details = details_.emplace_back(Details{dtype_, 0});
    entry.may("role", tensor.role, Role::activations);
    entry.may("dtype", details.dtype, dtype_);
    entry.may("elements", tensor.elements, 0, kSize);
    if (const auto shape = entry.find("shape")) {
      if (tensor.elements > 0) entry.refuse("has both shape and elements");
      tensor.elements = 1;
      for (const Node& extent : shape->items(1, 16))
        tensor.elements *= details.width = product(extent.count(kLong));
      if (tensor.elements > kSize.high) shape->refuse(fmt::format("has over {} elements", kSize.high));
    }
    entry.may("bytes", tensor.bytes, element_size(details.dtype) * tensor.elements, kSize);
    if (tensor.elements == 0) tensor.elements = tensor.bytes / element_size(details.dtype);
    entry.may("wraps", details.wraps, false);
    bool carried = false;
    entry.may("carried", carried, false);
    carried_.push_back(carried);
    if (const auto place = entry.find("place")) read_homes(*place, tensor);
    entry.finish();
    if (!tensor.bytes) entry.refuse(fmt::format("'{}' needs shape, elements or bytes", name));
  }

  void read_homes(const Node& node, Tensor& tensor) {
    if (node.json().is_object()) {
      Entry shares(node);
      for (const auto& item : node.json().items())
        tensor.homes.push_back({item.key(), shares.at(item.key()).number({0, 1})});
    } else {
      tensor.homes.push_back({node.text()});
    }
    file_.homes.emplace_back(node.place(), tensor.homes);
  }

  void read_segment(Entry& entry) {
    Segment& segment = graph_.segments.emplace_back();
    // A benchmark's one long launch may stand for many short ones.
    entry.may("repeats", segment.repeats, 1, {file_.caller == Caller::benchmark ? 1e-12 : 1, 1 << 20});
    if (segment.repeats > 1) entry.at("repeats").count(kLong);
    std::set<std::string> names;
    for (const Node& node : entry.at("ops").items(1, kMostItems)) {
      Entry op(node);
      segment.ops.push_back(read_operator(op));
      places_.push_back(op.place());
      if (op.has("name") && !names.insert(op.at("name").text()).second)
        op.refuse(fmt::format("there is already an operator '{}'", op.at("name").text()));
    }
  }

  TensorId tensor_named(const Node& node) const {
    const std::string name = node.text();
    if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
    std::vector<std::string> known;
    for (const auto& id : ids_) known.push_back(id.first);
    node.refuse(unknown_name("tensor", name, known).what());
  }

  Use read_use(const Node& node) const {
    if (!node.json().is_object()) {
      const TensorId id = tensor_named(node);
      return {id, graph_.tensors[id].bytes};
    }
    Entry entry(node);
    Use use{tensor_named(entry.at("tensor"))};
    const Tensor& tensor = graph_.tensors[use.tensor];
    double elements = 0;
    if (!entry.has("bytes")) entry.may("elements", elements, 0, kSize);
    entry.may("offset", use.offset, {}, kAmount);
    entry.may("bytes", use.bytes, elements > 0 ? tensor.bytes / tensor.elements * elements : tensor.bytes,
              kSize);
    entry.finish();
    if (!details_[use.tensor].wraps && use.offset + use.bytes > tensor.bytes * kSlack) {
      node.refuse(fmt::format("reaches to byte {}, and tensor '{}' has {}", (use.offset + use.bytes).value,
                              tensor.name, tensor.bytes.value));
    }
    return use;
  }

  std::vector<Use> read_uses(Entry& entry, const char* key) const {
    std::vector<Use> uses;
    if (const auto list = entry.find(key)) {
      for (const Node& node : list->items(0, kMostUses)) uses.push_back(read_use(node));
    }
    return uses;
  }

  Formats formats_of(const Operator& op) const {
    const auto format = [&](std::size_t index) {
      return index < op.reads.size() ? details_[op.reads[index].tensor].dtype : dtype_;
    };
    return {format(0), format(1)};
  }

  double elements_of(const Use& use) const {
    return graph_.tensors[use.tensor].elements * (use.bytes / graph_.tensors[use.tensor].bytes);
  }

  void needs_arithmetic(const Node& node, DType dtype) {
    if (std::ranges::count(file_.arithmetic, dtype, &std::pair<std::string, DType>::second) == 0)
      file_.arithmetic.emplace_back(node.place(), dtype);
  }

  Operator read_operator(Entry& entry) {
    Operator op{.shape = shape_named(entry.at("op"))};
    const auto name = entry.find("name");
    op.name = name ? reported(name_in(*name)) : std::string(kind_of(op.shape));
    op.reads = read_uses(entry, "reads");
    op.writes = read_uses(entry, "writes");
    entry.may("component", op.component, usual_component(op.shape));
    std::visit([&](auto& shape) { read_shape(entry, op, shape); }, op.shape);
    entry.finish();
    at_place(fmt::format("{} ({})", entry.place(), op.name), [&] { check_operator(op, graph_); });
    narrow_reads(entry, op);
    return op;
  }

  // Naming a whole tensor does not make an operator read idle experts, or keys outside its mask.
  void narrow_reads(Entry& entry, Operator& op) const {
    const auto whole = [&](std::size_t index) { return !entry.at("reads").json()[index].is_object(); };
    if (const auto* moe = std::get_if<Moe>(&op.shape)) {
      for (const std::size_t index : {1U, 2U}) {
        if (whole(index)) op.reads[index].bytes *= active_experts(*moe) / product(moe->experts / moe->ep);
      }
    }
    if (const auto* shape = std::get_if<Attention>(&op.shape);
        shape != nullptr && (shape->window > 0 || shape->pattern) && whole(1)) {
      double seen = 0;
      for (const Sequences& equal : shape->sequences)
        seen += product(equal.count, visible_keys(*shape, equal), shape->kv_heads, kv_width(*shape));
      op.reads[1].bytes *= std::min(1.0, seen / elements_of(op.reads[1]));
    }
  }

  void read_shape(Entry& entry, const Operator& op, Gemm& shape) {
    if (op.reads.size() > 1) {
      entry.may("batch", shape.batch, 1, kExtent);
      entry.may("k", shape.k, implied(details_[op.reads[0].tensor].width), kExtent);
      if (shape.k > 0) {
        shape.m = implied(elements_of(op.reads[0]) / product(shape.batch, shape.k));
        shape.n = implied(elements_of(op.reads[1]) / product(shape.batch, shape.k));
      }
    }
    keys(entry, shape, formats_of(op));
    needs_arithmetic(entry, shape.dtype);
  }

  void read_shape(Entry& entry, const Operator& op, RowOp& shape) {
    const bool raw = shape.kind == RowKind::read || shape.kind == RowKind::copy;
    if (const std::vector<Use>& uses = op.writes.empty() ? op.reads : op.writes; !uses.empty()) {
      const double width = details_[uses[0].tensor].width;
      entry.may("cols", shape.cols, implied(width == 0 && raw ? elements_of(uses[0]) : width), {1, 0x1p51});
      if (shape.cols > 0) shape.rows = implied(elements_of(uses[0]) / product(shape.cols));
    }
    keys(entry, shape, formats_of(op));
    // A benchmark keeps the rows beside narrow products in bf16, whatever the device computes in.
    if (!raw && (file_.caller == Caller::model || shape.dtype != DType::bf16))
      needs_arithmetic(entry, shape.dtype);
  }

  void read_shape(Entry& entry, const Operator& op, Attention& shape) {
    if (const auto mixed = entry.find("sequences")) {
      for (const Node& node : mixed->items(1, 1 << 20)) {
        Entry equal(node);
        keys(equal, shape.sequences.emplace_back());
        equal.finish();
      }
    } else {
      keys(entry, shape.sequences.emplace_back());
    }
    Count rank = 0;
    if (shape.latent) entry.may("kv_lora_rank", rank, 0, kWidth);
    if (rank > 0) {
      entry.may("absorbed", shape.absorbed, false);
      const Count plain = entry.at("qk_nope_dim").count(kWidth);
      shape.head_dim = (shape.absorbed ? rank : plain) + entry.at("qk_rope_dim").count(kWidth);
      entry.at("v_dim");
    }
    keys(entry, shape, formats_of(op));
    if (rank > 0 && shape.absorbed) shape.v_dim = rank;
    Fields pattern;
    add_fields(pattern, shape.pattern);
    for (const Field& field : pattern.all()) {
      const auto node = entry.find(field.key);
      const std::string text = node ? node->text() : "";
      if (node) at_place(node->place(), [&] { field.parse(text); });
    }
    needs_arithmetic(entry, shape.dtype);
  }

  void read_shape(Entry& entry, const Operator& op, Moe& shape) {
    keys(entry, shape, formats_of(op));
    needs_arithmetic(entry, shape.dtype);
  }

  void read_shape(Entry& entry, const Operator& op, Collective& shape) {
    if (!op.reads.empty() && !op.writes.empty())
      shape.bytes = std::max(op.reads[0].bytes, op.writes[0].bytes);
    keys(entry, shape, {});
    if (product(shape.world) > kWidth.high) entry.refuse(fmt::format("spans over {} devices", kWidth.high));
    file_.devices = std::max(file_.devices, shape.world);
  }

  void read_shape(Entry& entry, Operator& op, UserKernel& shape) {
    const auto declaration = std::make_shared<Declaration>();
    if (const auto several = entry.find("kernels")) {
      for (const Node& node : several->items(1, kMostItems)) {
        Entry kernel(node);
        read_kernel(kernel, op, *declaration);
        kernel.finish();
      }
    } else {
      read_kernel(entry, op, *declaration);
    }
    Flops useful;
    const bool listed = entry.has("reads") || entry.has("writes");
    for (const Kernel& kernel : declaration->kernels) {
      useful += kernel.useful;
      for (const Operand& operand : kernel.operands) {
        if (operand.tensor >= kUnseen) continue;
        std::vector<Use>& uses = operand.write ? op.writes : op.reads;
        const auto named = [&](const std::vector<Use>& some) {
          return std::ranges::count(some, operand.tensor, &Use::tensor) > 0;
        };
        if (!listed && !named(uses) && operand.footprint) uses.push_back({operand.tensor, operand.footprint});
        if (listed && !named(uses) && !named(op.writes)) {
          entry.refuse(fmt::format("kernel '{}' uses '{}', which is not among its {}", kernel.name,
                                   graph_.tensors[operand.tensor].name, operand.write ? "writes" : "reads"));
        }
      }
    }
    entry.may("flops", shape.useful, useful, kAmount);
    entry.may("workspace", declaration->workspace, {}, kAmount);
    entry.may("timed_as_gemm", declaration->gemm, is_gemm(declaration->kernels.front().family));
    shape.declaration = declaration;
  }

  void read_kernel(Entry& entry, const Operator& op, Declaration& declaration) {
    Kernel& kernel = declaration.kernels.emplace_back();
    const auto name = entry.find("name");
    kernel.name = declaration.names.emplace_back(name ? reported(name_in(*name)) : op.name).c_str();
    keys(entry, kernel, {dtype_, dtype_});
    kernel.grid = read_grid(entry);
    const auto nested = [&](const std::string& key, auto& value) {
      const auto node = entry.find(key);
      if (!node) return;
      Entry inner(*node);
      keys(inner, value);
      inner.finish();
    };
    nested("mapping", kernel.mapping);
    for (const Part part : all_values<Part>()) nested(std::string(name_of(part)), kernel.compute[part]);
    entry.may("useful", kernel.useful, issued_products(kernel), kAmount);
    for (const Node& node : entry.at("operands").items(1, kMostUses))
      kernel.operands.push_back(read_operand(Entry(node), kernel));
    if (kernel.touched() < Bytes{kSize.low})
      entry.refuse(fmt::format("kernel '{}' touches no data", kernel.name));
    if (issued_products(kernel)) needs_arithmetic(entry, kernel.dtype);
    for (const Bytes size : {kernel.footprint.smem, kernel.footprint.tensor_memory}) {
      if (size && size < Bytes{kSize.low}) entry.refuse("smem and tensor_memory are sizes in bytes");
    }
    file_.footprints.emplace_back(fmt::format("{}: kernel '{}'", entry.place(), kernel.name),
                                  kernel.footprint);
  }

  Operand read_operand(Entry entry, const Kernel& kernel) const {
    if (entry.has("read") == entry.has("write")) entry.refuse("needs either 'read' or 'write'");
    Operand operand{.write = entry.has("write")};
    const Node named = entry.at(operand.write ? "write" : "read");
    const std::string name = named.text();
    Bytes whole;
    if (name == kUnseenName) {
      operand.tensor = kUnseen;
    } else if (name.starts_with('@')) {
      const Json number = name.substr(1);
      operand.tensor =
          kFirstTemporary + static_cast<TensorId>(Node(number, named.place()).count({0, 1 << 24}));
    } else {
      operand.tensor = tensor_named(named);
      whole = graph_.tensors[operand.tensor].bytes;
    }
    if (!whole && !entry.has("tile") && !entry.has("footprint"))
      entry.refuse("a temporary needs tile or footprint");
    keys(entry, operand, kernel, whole, entry.has("tile"));
    if (const auto rereads = entry.find("rereads")) {
      for (std::size_t index = 0; const Node& node : rereads->items(0, operand.rereads.size())) {
        const std::vector<Node> pair = node.items(2, 2);
        // Rounding leaves a library's own kernel a little under none.
        pair[0].get(operand.rereads[index].bytes, {-1, kAmount.high});
        pair[1].get(operand.rereads[index++].distance, kAmount);
      }
    }
    entry.finish();
    if (whole && !details_[operand.tensor].wraps && operand.footprint > whole * kSlack) {
      entry.refuse(fmt::format("its footprint is {} bytes, and tensor '{}' has {}", operand.footprint.value,
                               name, whole.value));
    }
    return operand;
  }

  DType dtype_;
  WorkloadFile& file_;
  OpGraph graph_;
  std::map<std::string, TensorId> ids_;
  std::vector<Details> details_;
  std::vector<bool> carried_;
  std::vector<std::string> places_;
};

}  // namespace

OpGraph read_graph(Entry& entry, DType dtype, WorkloadFile& file) {
  return GraphReader(dtype, file).read(entry);
}

}  // namespace tilesim::files
