// The choice of a plan, on a pretend cuDNN whose engines fail where the test says.
#include <algorithm>

#include "catch.hpp"
#include "gpu/cudnn_attention.hpp"
#include "gpu/libraries.hpp"

using namespace tilesim::probe;

namespace {

struct Engine {
  cudnnStatus_t planning = CUDNN_STATUS_SUCCESS, launching = CUDNN_STATUS_SUCCESS;
};

struct FakeDescriptor {
  cudnnBackendDescriptorType_t type;
  size_t engine = 0;
  std::vector<void*> data;
};

std::vector<Engine> engines;
int plans_made = 0;
size_t last_engine = 0;
std::vector<void*> last_data;

FakeDescriptor& fake(void* descriptor) { return *static_cast<FakeDescriptor*>(descriptor); }

AttentionArgs arguments(void* data, int kv_len = 8) {
  return {{1, 8, kv_len, 1, 1, 64}, Dtype::kBf16, {data, 64}, {data, 64}, data, data};
}

char operands[2];

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
size_t cudnnGetVersion() { return 91002; }
const char* cudnnGetErrorString(cudnnStatus_t) { return "a pretend failure"; }
void cudnnGetLastErrorString(char*, size_t) {}
cudnnStatus_t cudnnDestroy(cudnnHandle_t) { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t) { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = reinterpret_cast<cudnnHandle_t>(&engines);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* made) {
  *made = new FakeDescriptor{type};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete &fake(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t, int64_t count, const void* values) {
  const auto* const pointers = static_cast<void* const*>(values);
  if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) fake(descriptor).engine = fake(*pointers).engine;
  if (name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) fake(descriptor).data.assign(pointers, pointers + count);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t, int64_t room, int64_t* count,
                                       void* values) {
  if (name != CUDNN_ATTR_ENGINEHEUR_RESULTS) return CUDNN_STATUS_SUCCESS;
  *count = std::ssize(engines);
  for (int64_t i = 0; i < room; ++i) fake(static_cast<void**>(values)[i]).engine = i;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  if (fake(descriptor).type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) return CUDNN_STATUS_SUCCESS;
  ++plans_made;
  return engines.at(fake(descriptor).engine).planning;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  last_engine = fake(plan).engine;
  last_data = fake(pack).data;
  return engines.at(last_engine).launching;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

TEST_CASE("a plan that is refused, or that fails to load, gives way to the next") {
  engines = {{CUDNN_STATUS_NOT_SUPPORTED},
             {CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER},
             {CUDNN_STATUS_SUCCESS, CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER},
             {},
             {}};
  cudnn_attention()(arguments(operands))(nullptr);
  CHECK(last_engine == 3);
  engines.resize(3);
  CHECK(message_of<Skip>([] { cudnn_attention()(arguments(operands)); }) == Mentions{"a pretend failure"});
}

TEST_CASE("sets of one shape share a plan, and each has its own operands") {
  engines = {{}};
  plans_made = 0;
  const auto attention = cudnn_attention();
  Launch first = attention(arguments(&operands[0]));
  const Launch second = attention(arguments(&operands[1]));
  first = nullptr;
  second(nullptr);
  CHECK(plans_made == 1);
  CHECK(std::count(last_data.begin(), last_data.end(), &operands[1]) == 4);
  attention(arguments(operands, 9));
  CHECK(plans_made == 2);
}
