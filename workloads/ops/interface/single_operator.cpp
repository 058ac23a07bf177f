#include "workloads/ops/interface/single_operator.hpp"

#include "hw_models/devices/hardware_file.hpp"

namespace tilesim {

void OpKeys::add_pins(Fields& fields) {
  const Fields all = fields_of(pins);
  for (const Field& pin : all.all()) fields.add(pin);
}

void SingleOperator::require(std::initializer_list<std::pair<const char*, Count>> needed) const {
  std::vector<std::string> missing;
  for (const auto& [key, value] : needed) {
    if (value == 0) missing.emplace_back(key);
  }
  if (!missing.empty()) throw InputError("{} needs '{}'", type.name, join(missing, "', '"));
}

Precision SingleOperator::linear_formats() {
  Precision precision = resolve_precision({}, keys, hardware);
  keys.dtype = precision.dtype;
  keys.weight_dtype = precision.weight_dtype;
  notes.insert(notes.end(), precision.notes.begin(), precision.notes.end());
  return precision;
}

DType SingleOperator::row_format(bool computes) {
  const DType dtype = keys.dtype.value_or(hardware.default_dtype());
  if (computes) require_arithmetic(hardware, dtype);
  keys.dtype = dtype;
  return activation_type(dtype);
}

void SingleOperator::add(Attributes attributes, Uses reads, Uses writes, std::string_view name) {
  graph.segments.back().ops.push_back({std::string(name.empty() ? type.name : name), type.component,
                                       std::move(attributes), std::move(reads), std::move(writes)});
}

}  // namespace tilesim
