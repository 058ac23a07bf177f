#include "workloads/ops/interface/tensor_table.hpp"

#include "workloads/ops/interface/file_limits.hpp"

namespace tilesim::files {
namespace {

void read_homes(const Node& node, Tensor& tensor, Needs& needs) {
  if (node.json().is_object()) {
    Entry shares(node);
    for (const auto& item : node.json().items())
      tensor.homes.push_back({item.key(), shares.at(item.key()).number({0, 1})});
  } else {
    tensor.homes.push_back({node.text()});
  }
  needs.homes.emplace_back(node.place(), tensor.homes);
}

}  // namespace

std::string name_in(const Node& node) {
  std::string name = node.text();
  const auto is_control = [](unsigned char letter) { return letter < ' '; };
  if (reported(name).empty() || name.front() == '@' || std::ranges::any_of(name, is_control))
    node.refuse("a name is one line of text that starts with neither @ nor #");
  return name;
}

TensorTable::TensorTable(const Node& list, DType dtype, Needs& needs, Count split_units)
    : split_units_(split_units) {
  for (const Node& node : list.items(1, 4 * limits::kFileOperators)) read_tensor(Entry(node), dtype, needs);
}

void TensorTable::read_tensor(Entry entry, DType dtype, Needs& needs) {
  const std::string name = name_in(entry.at("name"));
  if (!ids_.emplace(name, static_cast<TensorId>(tensors_.size())).second)
    entry.refuse(fmt::format("there is already a tensor '{}'", name));
  Role role{};
  double elements = 0;
  entry.may("role", role, Role::activations);
  entry.may("dtype", dtype, dtype);
  entry.may("elements", elements, 0, kSize);
  Shape shape;
  if (const auto dims = entry.find("shape")) {
    if (elements > 0) entry.refuse("has both shape and elements");
    for (const Node& extent : dims->items(1, 16)) shape.emplace_back(extent.count(kLong));
    elements = elements_in(shape);
    if (elements > kSize.high) dims->refuse(fmt::format("has over {} elements", kSize.high));
  }
  Details& details = details_.emplace_back(Details{shape.empty() ? 0 : shape.back().length()});
  Bytes bytes;
  entry.may("bytes", bytes, element_size(dtype) * elements, kSize);
  if (shape.empty()) shape.emplace_back(elements > 0 ? elements : bytes / element_size(dtype));
  if (const auto split = split_units_ > 0 ? entry.find("split") : std::nullopt) {
    Dim& dim = shape[static_cast<std::size_t>(split->count({0, as_double(shape.size() - 1)}))];
    dim.sections[0] = {as_double(split_units_), dim.length() / as_double(split_units_), Split::tensor};
  }
  Tensor& tensor = tensors_.emplace_back(reported(name), role, std::move(shape), dtype);
  tensor.bytes = bytes;
  entry.may("wraps", details.wraps, false);
  bool carried = false;
  entry.may("carried", carried, false);
  carried_.push_back(carried);
  if (const auto place = entry.find("place")) read_homes(*place, tensor, needs);
  entry.finish();
  if (!tensor.bytes) entry.refuse(fmt::format("'{}' needs shape, elements or bytes", name));
}

TensorId TensorTable::named(const Node& node) const {
  const std::string name = node.text();
  if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
  std::vector<std::string> known;
  for (const auto& id : ids_) known.push_back(id.first);
  node.refuse(unknown_name("tensor", name, known).what());
}

Use TensorTable::read_use(const Node& node) const {
  if (!node.json().is_object()) {
    const TensorId id = named(node);
    return {id, tensors_[id].bytes};
  }
  Entry entry(node);
  Use use{named(entry.at("tensor"))};
  const Tensor& tensor = tensors_[use.tensor];
  double elements = 0;
  if (!entry.has("bytes")) entry.may("elements", elements, 0, kSize);
  entry.may("offset", use.offset, {}, kAmount);
  if (const auto first = entry.find("first"))
    use.offset = tensor.bytes / tensor.elements() * first->number(kAmount);
  entry.may("bytes", use.bytes, elements > 0 ? tensor.bytes / tensor.elements() * elements : tensor.bytes,
            kSize);
  entry.finish();
  if (!details_[use.tensor].wraps && use.offset + use.bytes > tensor.bytes * kSlack) {
    node.refuse(fmt::format("reaches to byte {}, and tensor '{}' has {}", (use.offset + use.bytes).value,
                            tensor.name, tensor.bytes.value));
  }
  return use;
}

Uses TensorTable::read_uses(Entry& entry, const char* key) const {
  Uses uses;
  if (const auto list = entry.find(key)) {
    for (const Node& node : list->items(0, kMostUses)) uses.push_back(read_use(node));
  }
  return uses;
}

}  // namespace tilesim::files
