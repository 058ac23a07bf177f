// cuDNN checks tensors and operations on the host, so that much of our graph can meet the real library.
#include "catch.hpp"
#include "gpu/cudnn_attention.hpp"
#include "host/plan.hpp"
#include "host/suites.hpp"

using namespace tilesim::probe;

TEST_CASE("cuDNN accepts every tensor and operation of the built-in attention rows") {
  alignas(256) static char never_read[256];
  int graphs = 0;
  for (const Table& suite : {correctness_suite(), quick_suite(1)}) {
    for (const Job& job : plan_runnable_jobs(suite, imaginary_device(), {})) {
      if (!job.libraries || job.shape.op != Op::kAttention) continue;
      INFO(describe_row(job.cells));
      const AttentionShape& shape = job.shape.attention;
      const Matrix rows{never_read, shape.heads * shape.head_dim};
      CudnnGraph graph;
      CHECK_NOTHROW(add_attention(graph, {shape, job.shape.dtype, rows, rows, never_read, never_read}));
      ++graphs;
    }
  }
  CHECK(graphs > 0);
}

TEST_CASE("what cuDNN refuses is skipped with its reason") {
  CudnnGraph graph;
  CHECK(message_of<Skip>([&] { graph.intermediate({1, 1, -1, 1}); }) == Mentions{"CUDNN_STATUS_BAD_PARAM"});
}
