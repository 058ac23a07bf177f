// What is recorded while a server runs.
#pragma once

#include <bit>

#include "serving/traffic.hpp"
#include "workloads/run/served.hpp"

namespace tilesim::serving {

using RequestId = std::uint32_t;

// There are as many gaps as tokens, so they are counted in classes that are under half a percent wide.
class GapHistogram {
 public:
  void add(Seconds gap, double count) {
    constexpr unsigned kDroppedBits = 15;  // of a float's 23
    const auto code =
        std::bit_cast<std::uint32_t>(std::clamp(static_cast<float>(gap.value), kShortest, kLongest));
    const std::size_t index = (code - std::bit_cast<std::uint32_t>(kShortest)) >> kDroppedBits;
    if (index >= classes_.size()) classes_.resize(index + 1);
    classes_[index].count += count;
    classes_[index].sum += gap * count;
  }

  Distribution distribution() const;

 private:
  static constexpr float kShortest = 0x1p-24F;
  static constexpr float kLongest = 0x1p40F;

  struct Class {
    double count = 0;
    Seconds sum;
  };
  std::vector<Class> classes_;
};

struct Ledger {
  const Traffic& traffic;
  std::vector<ServedRequest> requests = {};
  GapHistogram gaps = {};
  double prefilled_tokens = 0;
  double steps = 0;
  double decode_steps = 0;  // of all the ranks
  double decodes = 0;
};

// Fills in the distributions and totals of its requests.
void sum_up(Served& served, const ServingLoad& load);

}  // namespace tilesim::serving
