// The tensors of one graph in a workload file, and the parts of them that operators name.
#pragma once

#include "workloads/ops/interface/file_entry.hpp"
#include "workloads/ops/interface/op_type.hpp"

namespace tilesim::files {

// What a file asks of a device, each with its place in the file.
struct Needs {
  Count devices = 1;
  std::vector<std::pair<std::string, DType>> arithmetic;
  std::vector<std::pair<std::string, std::vector<Home>>> homes;
  std::vector<std::pair<std::string, Footprint>> footprints;
};

// Of a tensor, an operator or a kernel.
std::string name_in(const Node& node);

class TensorTable {
 public:
  // What a file says of a tensor beyond what a graph keeps.
  struct Details {
    double width = 0;    // its last extent, where it has a shape
    bool wraps = false;  // more may pass through it than it holds
  };

  // `dtype` is for tensors that give none. Their homes are added to `needs`.
  TensorTable(const Node& list, DType dtype, Needs& needs, Count split_units);

  const Tensor& operator[](TensorId id) const { return tensors_[id]; }
  const Details& details(TensorId id) const { return details_[id]; }
  const std::vector<Tensor>& tensors() const { return tensors_; }
  const std::vector<bool>& carried() const { return carried_; }

  double elements_of(const Use& use) const {
    return tensors_[use.tensor].elements() * (use.bytes / tensors_[use.tensor].bytes);
  }

  TensorId named(const Node& node) const;
  Uses read_uses(Entry& entry, const char* key) const;

 private:
  void read_tensor(Entry entry, DType dtype, Needs& needs);
  Use read_use(const Node& node) const;

  Count split_units_;
  std::vector<Tensor> tensors_;
  std::vector<Details> details_;
  std::vector<bool> carried_;
  std::map<std::string, TensorId> ids_;
};

}  // namespace tilesim::files
