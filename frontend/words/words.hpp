// An answer in words, for the terminal and the report alike.
#pragma once

#include "workloads/run/answer.hpp"

namespace tilesim {

// What was run, and on what.
std::string title_of(const Answer& answer);

// Its time and its bottleneck, in a sentence.
std::string verdict_of(const Answer& answer);

// "HBM bandwidth" for "hbm".
std::string wait_in_words(std::string_view wait);

// A varied key's value. A long fraction, as a logarithmic range makes, is cut to four digits.
std::string value_in_words(const std::string& value);

// How many of the level a device has.
inline double copies_of(const MemoryLevel& level, const Hardware& hardware) {
  return level.scope == Scope::core ? as_double(hardware.cores) : 1;
}
// Of a key of a training step's `spent_us`.
std::string_view spent_in_words(std::string_view spent);
// Of a profiler's trace: the time of all its kernels, that of those which were simulated, and what they came
// to.
std::string trace_verdict(Seconds measured, Seconds matched, Seconds predicted);

}  // namespace tilesim
