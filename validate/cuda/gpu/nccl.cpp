// Collectives by NCCL, with one host thread driving every GPU.
#include <nccl.h>

#include <algorithm>

#include "gpu/libraries.hpp"
#include "gpu/stopwatch.hpp"
#include "operators/collective.hpp"

namespace tilesim::probe {
namespace {

constexpr int kCallsPerSample = 8;

void check(ncclResult_t status, const std::string& call) {
  if (status == ncclSuccess) return;
  const std::string message = call.substr(0, call.find('(')) + ": " + ncclGetErrorString(status);
  if (status == ncclInvalidArgument || status == ncclInvalidUsage) throw Skip(message);
  throw std::runtime_error(message);
}

#define PROBE_NCCL(call) check((call), #call)

// Makes a device current until the end of the scope.
class OnDevice {
 public:
  explicit OnDevice(int ordinal) {
    PROBE_CUDA(cudaGetDevice(&previous_));
    PROBE_CUDA(cudaSetDevice(ordinal));
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { report_cleanup(cudaSetDevice(previous_) == cudaSuccess, "cudaSetDevice"); }

 private:
  int previous_ = 0;
};

class Group {
 public:
  Group(const Device& first, int size) {
    for (int rank = 0; rank < size; ++rank)
      ordinals_.push_back((first.ordinal + rank) % first.devices_visible);
    each_rank([&](int) { stopwatches_.emplace_back(gate_, first.cores); });
    const OnDevice restore(first.ordinal);
    std::vector<ncclComm_t> created(size);
    // Nothing has been queued yet, so the rows on one device can go on whatever the cause.
    if (const ncclResult_t status = ncclCommInitAll(created.data(), size, ordinals_.data());
        status != ncclSuccess) {
      throw Skip(std::string("ncclCommInitAll: ") + ncclGetErrorString(status));
    }
    for (ncclComm_t communicator : created) communicators_.emplace_back(communicator);
  }

  int size() const { return static_cast<int>(ordinals_.size()); }

  Measurement run(const Shape& shape, const std::optional<StoppingRule>& rule) {
    std::vector<RankBuffers> buffers;
    each_rank([&](int) { buffers.push_back(make_rank_buffers(shape)); });
    // The first call also connects the peers and loads the kernels, which must not happen behind the gate.
    queue(shape, buffers);
    each_rank([&](int rank) { PROBE_CUDA(cudaStreamSynchronize(stopwatches_[rank].stream())); });
    check_communicators();
    compare("the collective", expect_collective(shape.op, buffers));
    if (!rule) return {};
    sample(shape, buffers);  // warms up
    return sample_until_stable([&] { return sample(shape, buffers); }, *rule);
  }

 private:
  void each_rank(const std::function<void(int)>& action) const {
    for (int rank = 0; rank < size(); ++rank) {
      const OnDevice current(ordinals_[rank]);
      action(rank);
    }
  }

  void check_communicators() const {
    for (const auto& communicator : communicators_) {
      ncclResult_t state = ncclSuccess;
      PROBE_NCCL(ncclCommGetAsyncError(communicator.get(), &state));
      check(state, "the collective");
    }
  }

  void queue_rank(const Shape& shape, const RankBuffers& buffers, int rank) const {
    const ncclDataType_t type = shape.dtype == Dtype::kFp16 ? ncclFloat16 : ncclBfloat16;
    const size_t part = buffers.send.cols();
    const auto* const send = buffers.send.data<uint16_t>();
    auto* const receive = buffers.receive.data<uint16_t>();
    ncclComm_t communicator = communicators_[rank].get();
    Stream stream = stopwatches_[rank].stream();
    if (shape.op == Op::kAllReduce) {
      PROBE_NCCL(ncclAllReduce(send, receive, part, type, ncclSum, communicator, stream));
    } else if (shape.op == Op::kAllGather) {
      PROBE_NCCL(ncclAllGather(send, receive, part, type, communicator, stream));
    } else if (shape.op == Op::kReduceScatter) {
      PROBE_NCCL(ncclReduceScatter(send, receive, part, type, ncclSum, communicator, stream));
    } else {
      // NCCL has an all-to-all of its own only from 2.28.
      for (int peer = 0; peer < size(); ++peer) {
        PROBE_NCCL(ncclSend(send + peer * part, part, type, peer, communicator, stream));
        PROBE_NCCL(ncclRecv(receive + peer * part, part, type, peer, communicator, stream));
      }
    }
  }

  // Ungrouped, the first rank's call could wait for ranks that this thread has yet to reach.
  void queue(const Shape& shape, const std::vector<RankBuffers>& buffers) const {
    PROBE_NCCL(ncclGroupStart());
    try {
      each_rank([&](int rank) { queue_rank(shape, buffers[rank], rank); });
    } catch (...) {
      report_cleanup(ncclGroupEnd() == ncclSuccess, "ncclGroupEnd");
      throw;
    }
    PROBE_NCCL(ncclGroupEnd());
  }

  Sample sample(const Shape& shape, const std::vector<RankBuffers>& buffers) {
    gate_.while_closed([&] {
      each_rank([&](int rank) { stopwatches_[rank].hold(); });
      // The ranks leave the gate at different moments. An untimed call lines them up.
      queue(shape, buffers);
      each_rank([&](int rank) { stopwatches_[rank].start(); });
      for (int call = 0; call < kCallsPerSample; ++call) queue(shape, buffers);
      each_rank([&](int rank) { stopwatches_[rank].stop(); });
    });
    Sample slowest;
    each_rank([&](int rank) {
      const Sample taken = stopwatches_[rank].read();
      if (taken.microseconds > slowest.microseconds) slowest = taken;
    });
    check_communicators();
    if (gate_.timed_out()) throw Skip("NCCL waited for the GPU while queueing, so host delay would be timed");
    return {slowest.microseconds / kCallsPerSample, slowest.clock_mhz};
  }

  std::vector<int> ordinals_;
  Gate gate_;
  std::vector<Stopwatch> stopwatches_;
  std::vector<Owned<ncclComm_t, ncclCommDestroy>> communicators_;
};

}  // namespace

// Setting up communicators takes seconds, so rows of the same size share them.
CollectiveRunner nccl_collectives(const Device& device) {
  return [device, group = std::shared_ptr<Group>()](const Shape& shape,
                                                    const std::optional<StoppingRule>& rule) mutable {
    if (!group || group->size() != shape.devices) {
      group.reset();
      group = std::make_shared<Group>(device, shape.devices);
    }
    return group->run(shape, rule);
  };
}

std::string nccl_version() {
  int version = 0;
  PROBE_NCCL(ncclGetVersion(&version));
  return dotted_version(version);
}

}  // namespace tilesim::probe
