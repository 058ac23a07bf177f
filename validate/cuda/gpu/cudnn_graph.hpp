// Builds and runs an operation graph through cuDNN's backend API, which needs no other header than cuDNN's.
#pragma once

#include <cudnn.h>

#include <array>
#include <deque>
#include <string>
#include <vector>

#include "gpu/status.hpp"
#include "kernels/kernels.hpp"

namespace tilesim::probe {

void check_cudnn(cudnnStatus_t status, const std::string& call);

#define PROBE_CUDNN(call) check_cudnn((call), #call)

class CudnnGraph {
 public:
  using Dims = std::array<int64_t, 4>;

  struct Value {
    cudnnBackendDescriptor_t descriptor;
    Dims dims;
  };

  CudnnGraph() = default;
  CudnnGraph(const CudnnGraph&) = delete;
  CudnnGraph& operator=(const CudnnGraph&) = delete;
  ~CudnnGraph();

  Value in_memory(void* data, cudnnDataType_t type, const Dims& dims, const Dims& strides);
  // A result that stays inside the fused kernel.
  Value intermediate(const Dims& dims, cudnnDataType_t type = CUDNN_DATA_FLOAT);
  Value scalar(float value);
  Value scalar(int32_t value);

  void matmul(const Value& a, const Value& b, const Value& product);
  // The result has the shape of the first input.
  Value pointwise(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs,
                  cudnnDataType_t result = CUDNN_DATA_FLOAT, cudnnDataType_t arithmetic = CUDNN_DATA_FLOAT);
  Value index_along(int64_t axis, const Value& like, cudnnDataType_t result);
  Value reduce_rows(cudnnReduceTensorOp_t reduction, const Value& input);

  // Takes the first engine that the heuristic ranks and that runs the graph. Throws Skip if none does.
  void compile(cudnnHandle_t handle);
  // In place of compiling. `twin` differs from this graph only in its addresses, and has to outlive it.
  void borrow_plan(const CudnnGraph& twin);
  void execute(cudnnHandle_t handle, Stream stream) const;

 private:
  using Descriptor = cudnnBackendDescriptor_t;

  // Every tensor promises cuDNN this alignment, a scalar too.
  template <class Number>
  struct alignas(kChunkBytes) Aligned {
    Number value;
  };

  Descriptor create(cudnnBackendDescriptorType_t type);
  Value tensor(cudnnDataType_t type, const Dims& dims, const Dims& strides, void* data, bool by_value);
  Descriptor function(cudnnPointwiseMode_t mode, cudnnDataType_t arithmetic);
  Value apply(Descriptor function, const std::vector<Value>& inputs, cudnnDataType_t result);
  std::vector<Descriptor> rank_engines(cudnnHandle_t handle);
  void plan_for(cudnnHandle_t handle, Descriptor engine);
  void bind();

  std::vector<Owned<Descriptor, cudnnBackendDestroyDescriptor>> descriptors_;
  std::vector<Descriptor> operations_;
  int64_t next_id_ = 1;
  std::vector<int64_t> bound_ids_;
  std::vector<void*> bound_data_;
  // cuDNN reads scalars from the host at each launch, so their addresses must not move.
  std::deque<Aligned<float>> floats_;
  std::deque<Aligned<int32_t>> integers_;
  std::shared_ptr<void> workspace_;
  Descriptor plan_ = nullptr, bindings_ = nullptr;
};

}  // namespace tilesim::probe
