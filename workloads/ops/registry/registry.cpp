#include "workloads/ops/registry/registry.hpp"

#include <algorithm>

namespace tilesim {

// A folder cannot add itself, since a linker leaves out the parts of a library that nothing names.
#define OPERATORS_OF(folder)   \
  void add_##folder(OpTypes&); \
  add_##folder(types)

static OpTypes list_operators() {
  OpTypes types;
#include "operators.inc"  // which cmake/Folders.cmake writes
  return types;
}

const OpTypes& operator_types() {
  static const OpTypes types = list_operators();
  return types;
}

const OpType& operator_type(std::string_view name) {
  const auto found = std::ranges::find(operator_types(), name, &OpType::name);
  if (found != operator_types().end()) return **found;
  std::vector<std::string> known;
  for (const OpType* type : operator_types()) known.emplace_back(type->name);
  throw unknown_name("op", name, known);
}

}  // namespace tilesim
