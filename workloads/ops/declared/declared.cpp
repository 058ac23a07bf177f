#include "workloads/ops/declared/declared.hpp"

#include "workloads/ops/declared/kernel_entry.hpp"

namespace tilesim {
namespace {

using files::kAmount;
using files::kMostItems;

class DeclaredType : public OpType {
 public:
  DeclaredType() : OpType("kernel", Component::ffn) {
    runs_alone = false;
    ragged = true;
    provenance = Provenance::declared;
  }

  Flops useful_flops(const Operator& op) const override { return op.attributes.as<Declaration>().useful; }
  Expansion expand(const Operator& op, const Stack& /*stack*/, Caller /*caller*/) const override {
    return {{op}, op.attributes.as<Declaration>().workspace};
  }
  Kernels kernels(const Operator& op, const Target& /*target*/) const override {
    return op.attributes.as<Declaration>().kernels;
  }
  bool timed_as_gemm(const Operator& op) const override { return op.attributes.as<Declaration>().gemm; }
  bool adds_and_normalises(const Operator& op) const override { return op.attributes.as<Declaration>().norm; }

  void read(files::OperatorReader& in) const override {
    files::Entry& entry = in.entry;
    Declaration declaration;
    if (const auto several = entry.find("kernels")) {
      for (const files::Node& node : several->items(1, kMostItems)) {
        files::Entry kernel(node);
        read_kernel(in, kernel, declaration);
        kernel.finish();
      }
    } else {
      read_kernel(in, entry, declaration);
    }
    Flops useful;
    const bool listed = entry.has("reads") || entry.has("writes");
    for (const Kernel& kernel : declaration.kernels) {
      useful += kernel.useful;
      for (const Operand& operand : kernel.operands) {
        if (operand.tensor >= kUnseen) continue;
        Uses& uses = operand.write ? in.op.writes : in.op.reads;
        const auto named = [&](const Uses& some) {
          return std::ranges::count(some, operand.tensor, &Use::tensor) > 0;
        };
        if (!listed && !named(uses) && operand.footprint) uses.push_back({operand.tensor, operand.footprint});
        if (listed && !named(uses) && !named(in.op.writes)) {
          entry.refuse(fmt::format("kernel '{}' uses '{}', which is not among its {}", kernel.name,
                                   in.tensors[operand.tensor].name, operand.write ? "writes" : "reads"));
        }
      }
    }
    entry.may("flops", declaration.useful, useful, kAmount);
    entry.may("workspace", declaration.workspace, {}, kAmount);
    entry.may("adds_and_normalises", declaration.norm, false);
    entry.may("timed_as_gemm", declaration.gemm, is_gemm(declaration.kernels.front().family));
    in.op.attributes = std::move(declaration);
  }

  void write(files::OperatorWriter& out, const Operator& op) const override {
    const auto& declaration = op.attributes.as<Declaration>();
    Flops useful;
    for (const Kernel& kernel : declaration.kernels) useful += kernel.useful;
    out.may("flops", declaration.useful, useful);
    out.may("workspace", declaration.workspace, {});
    out.may("adds_and_normalises", declaration.norm, false);
    out.may("timed_as_gemm", declaration.gemm, is_gemm(declaration.kernels.front().family));
    for (const Kernel& kernel : declaration.kernels) {
      out.json["kernels"].push_back(kernel_json(out, kernel));
      for (const Operand& operand : kernel.operands) out.reaches(operand.tensor, operand.footprint);
    }
  }
};

}  // namespace

const OpType& type_of(const Declaration& /*declaration*/) {
  static const DeclaredType type;
  return type;
}

void add_declared(OpTypes& types) { types.push_back(&type_of(Declaration{})); }

}  // namespace tilesim
