#include "gpu/cudnn_graph.hpp"

#include <algorithm>

#include "operators/memory.hpp"

namespace tilesim::probe {
namespace {

template <class Value>
void set_all(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
             cudnnBackendAttributeType_t type, const Value* values, size_t count) {
  PROBE_CUDNN(cudnnBackendSetAttribute(descriptor, name, type, static_cast<int64_t>(count), values));
}

template <class Value>
void set(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
         cudnnBackendAttributeType_t type, Value value) {
  set_all(descriptor, name, type, &value, 1);
}

void link(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
          cudnnBackendDescriptor_t other) {
  set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other);
}

cudnnBackendDescriptor_t finalised(cudnnBackendDescriptor_t descriptor) {
  PROBE_CUDNN(cudnnBackendFinalize(descriptor));
  return descriptor;
}

constexpr CudnnGraph::Dims kOnes{1, 1, 1, 1};

}  // namespace

void check_cudnn(cudnnStatus_t status, const std::string& call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char detail[256] = {};
  cudnnGetLastErrorString(detail, sizeof detail);
  std::string message = call.substr(0, call.find('(')) + ": " + cudnnGetErrorString(status) + " " + detail;
  std::replace(message.begin(), message.end(), '\n', ' ');
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_EXECUTION_FAILED) throw std::runtime_error(message);
  throw Skip(message);
}

// Later descriptors refer to earlier ones.
CudnnGraph::~CudnnGraph() {
  while (!descriptors_.empty()) descriptors_.pop_back();
}

CudnnGraph::Descriptor CudnnGraph::create(cudnnBackendDescriptorType_t type) {
  Descriptor descriptor = nullptr;
  PROBE_CUDNN(cudnnBackendCreateDescriptor(type, &descriptor));
  return descriptors_.emplace_back(descriptor).get();
}

CudnnGraph::Value CudnnGraph::tensor(cudnnDataType_t type, const Dims& dims, const Dims& strides, void* data,
                                     bool by_value) {
  Descriptor descriptor = create(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  const int64_t id = next_id_++;
  set(descriptor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type);
  set_all(descriptor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, dims.data(), dims.size());
  set_all(descriptor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides.data(), strides.size());
  set(descriptor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id);
  set(descriptor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{kChunkBytes});
  set(descriptor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, data == nullptr);
  set(descriptor, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, by_value);
  if (data != nullptr) {
    bound_ids_.push_back(id);
    bound_data_.push_back(data);
  }
  return {finalised(descriptor), dims};
}

CudnnGraph::Value CudnnGraph::in_memory(void* data, cudnnDataType_t type, const Dims& dims,
                                        const Dims& strides) {
  return tensor(type, dims, strides, data, false);
}

CudnnGraph::Value CudnnGraph::intermediate(const Dims& dims, cudnnDataType_t type) {
  return tensor(type, dims, {dims[1] * dims[2] * dims[3], dims[2] * dims[3], dims[3], 1}, nullptr, false);
}

CudnnGraph::Value CudnnGraph::scalar(float value) {
  return tensor(CUDNN_DATA_FLOAT, kOnes, kOnes, &floats_.emplace_back(Aligned<float>{value}), true);
}

CudnnGraph::Value CudnnGraph::scalar(int32_t value) {
  return tensor(CUDNN_DATA_INT32, kOnes, kOnes, &integers_.emplace_back(Aligned<int32_t>{value}), true);
}

void CudnnGraph::matmul(const Value& a, const Value& b, const Value& product) {
  Descriptor kind = create(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  set(kind, CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  Descriptor operation = create(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
  link(operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor);
  link(operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor);
  link(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC, product.descriptor);
  link(operation, CUDNN_ATTR_OPERATION_MATMUL_DESC, finalised(kind));
  operations_.push_back(finalised(operation));
}

CudnnGraph::Descriptor CudnnGraph::function(cudnnPointwiseMode_t mode, cudnnDataType_t arithmetic) {
  Descriptor descriptor = create(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  set(descriptor, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode);
  set(descriptor, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, arithmetic);
  return descriptor;
}

CudnnGraph::Value CudnnGraph::apply(Descriptor function, const std::vector<Value>& inputs,
                                    cudnnDataType_t result) {
  constexpr std::array kPorts{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                              CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
  const Value output = intermediate(inputs.front().dims, result);
  Descriptor operation = create(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  link(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, finalised(function));
  for (size_t i = 0; i < inputs.size(); ++i) link(operation, kPorts.at(i), inputs[i].descriptor);
  link(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output.descriptor);
  operations_.push_back(finalised(operation));
  return output;
}

CudnnGraph::Value CudnnGraph::pointwise(cudnnPointwiseMode_t mode, const std::vector<Value>& inputs,
                                        cudnnDataType_t result, cudnnDataType_t arithmetic) {
  return apply(function(mode, arithmetic), inputs, result);
}

CudnnGraph::Value CudnnGraph::index_along(int64_t axis, const Value& like, cudnnDataType_t result) {
  Descriptor index = function(CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_FLOAT);
  set(index, CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis);
  return apply(index, {like}, result);
}

CudnnGraph::Value CudnnGraph::reduce_rows(cudnnReduceTensorOp_t reduction, const Value& input) {
  const Value output = intermediate({input.dims[0], input.dims[1], input.dims[2], 1});
  Descriptor kind = create(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  set(kind, CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, reduction);
  set(kind, CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  Descriptor operation = create(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
  link(operation, CUDNN_ATTR_OPERATION_REDUCTION_DESC, finalised(kind));
  link(operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, input.descriptor);
  link(operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, output.descriptor);
  operations_.push_back(finalised(operation));
  return output;
}

std::vector<CudnnGraph::Descriptor> CudnnGraph::rank_engines(cudnnHandle_t handle) {
  Descriptor graph = create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  set_all(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations_.data(),
          operations_.size());
  set(graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  Descriptor heuristic = create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  link(heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, finalised(graph));
  set(heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A);
  int64_t count = 0;
  PROBE_CUDNN(cudnnBackendGetAttribute(finalised(heuristic), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr));
  std::vector<Descriptor> engines(count);
  if (engines.empty()) return engines;
  for (Descriptor& engine : engines) engine = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  PROBE_CUDNN(cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                       CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(engines), &count,
                                       engines.data()));
  engines.resize(std::min<int64_t>(count, std::ssize(engines)));
  return engines;
}

void CudnnGraph::plan_for(cudnnHandle_t handle, Descriptor engine) {
  Descriptor plan = create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  link(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine);
  set(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
  plan_ = finalised(plan);
  int64_t bytes = 0, count = 0;
  PROBE_CUDNN(cudnnBackendGetAttribute(plan_, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                                       &count, &bytes));
  workspace_ = allocate_on_device(std::max<int64_t>(bytes, kChunkBytes));
}

void CudnnGraph::bind() {
  bindings_ = create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  set_all(bindings_, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, bound_data_.data(),
          bound_data_.size());
  set_all(bindings_, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, bound_ids_.data(),
          bound_ids_.size());
  set(bindings_, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace_.get());
  finalised(bindings_);
}

// A kernel may fail to compile or to load, when its plan is made or only at its first launch.
void CudnnGraph::compile(cudnnHandle_t handle) {
  std::string refusal = "cuDNN has no engine for it";
  for (Descriptor engine : rank_engines(handle)) {
    try {
      plan_for(handle, engine);
      bind();
      execute(handle, nullptr);
      return wait_for_device();
    } catch (const std::runtime_error& reason) {
      refusal = std::string("no plan of cuDNN's runs; the last gave ") + reason.what();
      // Only a fault, which spoils the context, is still there when it has been read.
      static_cast<void>(cudaGetLastError());
      wait_for_device();
    }
  }
  throw Skip(refusal);
}

void CudnnGraph::borrow_plan(const CudnnGraph& twin) {
  plan_ = twin.plan_;
  workspace_ = twin.workspace_;
  bind();
}

void CudnnGraph::execute(cudnnHandle_t handle, Stream stream) const {
  PROBE_CUDNN(cudnnSetStream(handle, stream));
  PROBE_CUDNN(cudnnBackendExecute(handle, plan_, bindings_));
}

}  // namespace tilesim::probe
