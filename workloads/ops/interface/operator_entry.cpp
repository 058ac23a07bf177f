#include "workloads/ops/interface/operator_entry.hpp"

namespace tilesim::files {

Formats OperatorReader::formats() const {
  const auto format = [&](std::size_t index) {
    return index < op.reads.size() ? tensors[op.reads[index].tensor].dtype : dtype;
  };
  return {format(0), format(1)};
}

void OperatorReader::needs_arithmetic(const Node& node, DType type) const {
  if (std::ranges::count(needs.arithmetic, type, &std::pair<std::string, DType>::second) == 0)
    needs.arithmetic.emplace_back(node.place(), type);
}

// A benchmark keeps the rows beside narrow products in bf16, whatever the device computes in.
void OperatorReader::needs_row_arithmetic(DType type) const {
  if (caller == Caller::model || type != DType::bf16) needs_arithmetic(type);
}

void OperatorReader::require_uses(std::size_t reads, std::string_view which) const {
  if (op.reads.size() < reads) throw InputError("must read {}", which);
  if (op.writes.empty()) throw InputError("writes nothing");
}

void OperatorReader::expect(const Use& use, double elements, std::string_view formula) const {
  if (alike(tensors.elements_of(use), elements)) return;
  throw InputError("{} is {:.15g}, and tensor '{}' gives it {:.15g} elements", formula, elements,
                   tensors[use.tensor].name, tensors.elements_of(use));
}

void add_list(Written& out, const char* key, std::vector<Json> items) {
  if (items.size() == 1) return out.json.update(items.front());
  out.json[key] = std::move(items);
}

Count implied(double value) { return value >= 1 && value <= kExtent.high ? std::llround(value) : 0; }

}  // namespace tilesim::files
