// One operator of a workload file, as its OpType reads and writes it.
#pragma once

#include <cmath>
#include <span>

#include "workloads/ops/interface/file_limits.hpp"
#include "workloads/ops/interface/tensor_table.hpp"

namespace tilesim::files {

// Those of an operator's first two inputs, which its own formats default to.
struct Formats {
  DType first = DType::bf16;
  DType second = DType::bf16;
};

class OperatorReader {
 public:
  Entry& entry;
  Operator& op;  // with all but its attributes
  const TensorTable& tensors;
  DType dtype;  // the file's
  Caller caller;
  Needs& needs;

  Formats formats() const;
  // Records that the device must compute in this format.
  void needs_arithmetic(DType type) const { needs_arithmetic(entry, type); }
  void needs_arithmetic(const Node& node, DType type) const;
  void needs_row_arithmetic(DType type) const;
  // Whether this read is a tensor's bare name. An operator may then read less than all of it.
  bool names_whole(std::size_t read) const { return !entry.at("reads").json()[read].is_object(); }

  // Refuses unknown keys, then runs `checks` with the operator's place in front of their complaints.
  template <class Checks>
  void check(const Checks& checks) const {
    entry.finish();
    at_place(fmt::format("{} ({})", entry.place(), op.name), checks);
  }
  void require_uses(std::size_t reads, std::string_view which) const;
  void expect(const Use& use, double elements, std::string_view formula) const;
};

struct OperatorWriter : Written {
  Formats formats;
  DType dtype = DType::bf16;  // the file's
  std::span<const Tensor> tensors;
  std::span<const std::string> names;  // of the tensors, each made unique
  std::vector<bool>& wraps;            // for each tensor, whether more passes through it than it holds
  bool exact = false;  // set where reading narrows a tensor that is only named, so that sizes are spelt out

  void reaches(TensorId tensor, Bytes end) {
    if (tensor < kUnseen && end > tensors[tensor].bytes * kSlack) wraps[tensor] = true;
  }
};

// Where there is only one of a thing, its keys stand in place of the list.
void add_list(Written& out, const char* key, std::vector<Json> items);

// A figure that tensors imply, or 0 where they imply none.
Count implied(double value);

// Whether two sizes are the same but for rounding.
inline bool alike(double one, double other) { return std::abs(one / other - 1) <= kSlack - 1; }

}  // namespace tilesim::files
