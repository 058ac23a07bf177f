// GEMMs by cuBLASLt, with the first algorithm that its heuristic offers.
#include <cublasLt.h>

#include "gpu/libraries.hpp"
#include "gpu/status.hpp"
#include "operators/memory.hpp"

namespace tilesim::probe {
namespace {

// Hopper's and Blackwell's fastest kernels want this much.
constexpr uint64_t kWorkspaceBytes = 32 << 20;

void check(cublasStatus_t status, const std::string& call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message = call.substr(0, call.find('(')) + ": " + cublasLtGetStatusString(status);
  if (status == CUBLAS_STATUS_EXECUTION_FAILED || status == CUBLAS_STATUS_INTERNAL_ERROR) {
    throw std::runtime_error(message);
  }
  throw Skip(message);
}

#define PROBE_CUBLAS(call) check((call), #call)

using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

struct Library {
  Owned<cublasLtHandle_t, cublasLtDestroy> handle;
  std::shared_ptr<void> workspace;
};

cudaDataType data_type(Dtype dtype) {
  if (dtype == Dtype::kFp8) return CUDA_R_8F_E4M3;
  return dtype == Dtype::kFp16 ? CUDA_R_16F : CUDA_R_16BF;
}

// cuBLAS is column-major, so it sees our matrix of `rows` x `cols` as its transpose.
Layout transposed_layout(Dtype dtype, const BatchedMatrix& matrix, int rows, int cols, int32_t batch) {
  cublasLtMatrixLayout_t created = nullptr;
  PROBE_CUBLAS(cublasLtMatrixLayoutCreate(&created, data_type(dtype), cols, rows, matrix.pitch));
  Layout layout(created);
  if (batch > 1) {
    PROBE_CUBLAS(
        cublasLtMatrixLayoutSetAttribute(created, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
    PROBE_CUBLAS(cublasLtMatrixLayoutSetAttribute(created, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                                  &matrix.batch_stride, sizeof matrix.batch_stride));
  }
  return layout;
}

// The heuristic assumes 256-byte alignment unless told otherwise, and ragged rows and batches lack it.
uint32_t alignment(Dtype dtype, const BatchedMatrix& matrix, int batch) {
  const uint64_t stride = batch > 1 ? matrix.batch_stride * bytes_of(dtype) : 0;
  const uint64_t bits =
      reinterpret_cast<uintptr_t>(matrix.data) | matrix.pitch * bytes_of(dtype) | stride | 256;
  return static_cast<uint32_t>(bits & (~bits + 1));
}

// c' = weights x a', with the weights as a transposed first operand: the "TN" form, which fp8 requires.
// Its scale pointers stay null, which means 1.
class Matmul {
 public:
  Matmul(std::shared_ptr<Library> library, const GemmArgs& args)
      : library_(std::move(library)),
        args_(args),
        out_dtype_(args.dtype == Dtype::kFp8 ? Dtype::kBf16 : args.dtype),
        weights_(transposed_layout(args.dtype, args.b, args.n, args.k, args.batch)),
        input_(transposed_layout(args.dtype, args.a, args.m, args.k, args.batch)),
        output_(transposed_layout(out_dtype_, args.c, args.m, args.n, args.batch)) {
    cublasLtMatmulDesc_t created = nullptr;
    PROBE_CUBLAS(cublasLtMatmulDescCreate(&created, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    operation_.reset(created);
    const int32_t transpose = CUBLAS_OP_T;
    PROBE_CUBLAS(
        cublasLtMatmulDescSetAttribute(created, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, sizeof transpose));
    choose_algorithm();
  }

  void launch(Stream stream) const {
    const float one = 1, zero = 0;
    PROBE_CUBLAS(cublasLtMatmul(library_->handle.get(), operation_.get(), &one, args_.b.data, weights_.get(),
                                args_.a.data, input_.get(), &zero, args_.c.data, output_.get(), args_.c.data,
                                output_.get(), &choice_.algo, library_->workspace.get(), kWorkspaceBytes,
                                stream));
  }

 private:
  void choose_algorithm() {
    cublasLtMatmulPreference_t preference = nullptr;
    PROBE_CUBLAS(cublasLtMatmulPreferenceCreate(&preference));
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      PROBE_CUBLAS(cublasLtMatmulPreferenceSetAttribute(preference, name, &value, sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(args_.dtype, args_.b, args_.batch));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(args_.dtype, args_.a, args_.batch));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(out_dtype_, args_.c, args_.batch));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(out_dtype_, args_.c, args_.batch));
    int found = 0;
    PROBE_CUBLAS(cublasLtMatmulAlgoGetHeuristic(library_->handle.get(), operation_.get(), weights_.get(),
                                                input_.get(), output_.get(), output_.get(), preference, 1,
                                                &choice_, &found));
    if (found == 0 || choice_.state != CUBLAS_STATUS_SUCCESS) throw Skip("cuBLASLt has no algorithm for it");
  }

  std::shared_ptr<Library> library_;
  GemmArgs args_;
  Dtype out_dtype_;
  Layout weights_, input_, output_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

std::function<Launch(const GemmArgs&)> cublaslt_gemms() {
  return [library = std::make_shared<Library>()](const GemmArgs& args) -> Launch {
    if (!library->handle) {
      library->workspace = allocate_on_device(kWorkspaceBytes);
      cublasLtHandle_t handle = nullptr;
      PROBE_CUBLAS(cublasLtCreate(&handle));
      library->handle.reset(handle);
    }
    return [matmul = std::make_shared<Matmul>(library, args)](Stream stream) { matmul->launch(stream); };
  };
}

std::string cublaslt_version() { return dotted_version(cublasLtGetVersion()); }

}  // namespace tilesim::probe
