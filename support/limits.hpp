// How large an input may be. Each limit is far above real use, and low enough that what is under it cannot
// exhaust memory. docs/reference/limits.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilesim::limits {

// Files, in bytes. A parsed file takes some tens of times its size.
inline constexpr std::size_t kTomlBytes = 1 << 20;
inline constexpr std::size_t kConfigBytes = 8 << 20;
inline constexpr std::size_t kFileBytes = 64 << 20;

// What a file holds.
inline constexpr std::size_t kNesting = 32;
inline constexpr std::size_t kKeyLength = 512;  // with the names of the tables around it
inline constexpr std::size_t kTomlKeys = 8192;
inline constexpr std::size_t kBases = 16;
inline constexpr std::size_t kJsonValues = 1 << 24;
inline constexpr std::size_t kObjectKeys = 1024;     // in a workload or a pattern
inline constexpr std::size_t kConfigKeys = 1 << 17;  // in all
inline constexpr std::size_t kCsvColumns = 8192;
inline constexpr std::size_t kCsvTitles = 100'000;  // lines above the header, where Nsight logs each kernel
inline constexpr std::size_t kCsvCells = 1 << 23;
inline constexpr std::size_t kRequests = 1 << 16;
inline constexpr std::size_t kMeasurements = 100'000;
inline constexpr std::size_t kGenerations = 10'000;  // among them; each holds two dozen steps
inline constexpr std::size_t kListLength = 1 << 16;

// Servers.
inline constexpr std::size_t kTraceBytes = 512 << 20;
inline constexpr std::int64_t kServedRequests = 10'000'000;
inline constexpr std::int64_t kServedLength = 1 << 24;  // of a prompt, or of an output

// Shapes.
inline constexpr std::int64_t kExtent = std::int64_t{1} << 32;  // a batch, a length, a side of a matrix
inline constexpr std::int64_t kLayers = 1 << 16;
inline constexpr std::int64_t kWidth = 1 << 24;  // of a hidden state, an FFN or a vocabulary
inline constexpr std::int64_t kHeads = 1 << 16;  // and a head's width
inline constexpr std::int64_t kExperts = 1 << 16;

// Machines, and software on them.
inline constexpr std::int64_t kCores = 1 << 16;
inline constexpr std::int64_t kDevices = 1 << 16;
inline constexpr std::int64_t kStages = 256;
inline constexpr std::int64_t kMicroBatches = 1024;
inline constexpr std::int64_t kTrainedMicroBatches = 1 << 24;
inline constexpr std::int64_t kStackTiles = 1 << 15;  // combinations on offer for one kind of kernel

// Tasks of one kernel.
inline constexpr double kBlockTasks = 5e6;
inline constexpr double kStepTasks = 5e7;
inline constexpr double kLargestKernels = 10;  // a run may have as many tasks as this many

// Workload files.
inline constexpr std::size_t kWorkloadBytes = 256 << 20;
inline constexpr std::size_t kFileOperators = 1 << 19;
inline constexpr std::size_t kModuleOperators =
    1 << 15;  // where passes apply, whose time grows with their square
inline constexpr std::size_t kPasses = 4096;
inline constexpr std::int64_t kStreams = 1024;

// Studies.
inline constexpr std::int64_t kPoints = 10'000'000;
inline constexpr std::size_t kStudyWorkloads = 256;

}  // namespace tilesim::limits
