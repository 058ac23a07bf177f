// The collective algorithms that a stack has, and its rules for choosing among them. The defaults are NCCL's.
// The meaning of every member is in library.cpp.
#pragma once

#include "support/fields.hpp"

namespace tilesim {

enum class Algorithm { ring, tree, in_switch };
constexpr auto names_of(Algorithm /*unused*/) { return names("ring", "tree", "in_switch"); }

// How a receiver learns that data has come: from a flag in every 8 bytes, or in every 128, or after a fence.
enum class Protocol { ll, ll128, simple };
constexpr auto names_of(Protocol /*unused*/) { return names("ll", "ll128", "simple"); }

// What the library expects of a ring in one protocol. These select; they never enter a time.
struct RingTuning {
  Seconds base;
  Seconds hop;
  Seconds pcie_hop;
  double speed;
  double pcie_speed;
  Seconds network_hop;
  Seconds tree_hop;
  Seconds tree_network_hop;
};

struct CollectiveLibrary {
  EnumArray<Algorithm, bool> algorithms{{true, true, true}};
  EnumArray<Protocol, bool> protocols{{true, true, true}};
  double tree_share = 0.85;
  Count in_switch_devices = 5;
  Count cores = 16;  // assumed: NCCL runs a block for each channel, and has from 8 to 32

  // From the tuning model of NCCL 2.30, with its rates for each architecture as shares of the link.
  EnumArray<Protocol, RingTuning> tuning{
      {{{{6.6e-6}, {0.6e-6}, {1.0e-6}, 0.312, 0.4, {2.7e-6}, {0.6e-6}, {5e-6}},
        {{14e-6}, {1.9e-6}, {2.5e-6}, 0.736, 0, {4e-6}, {1.25e-6}, {8.5e-6}},
        {{8.4e-6}, {3.4e-6}, {5.7e-6}, 0.8, 0.8, {14e-6}, {4e-6}, {14e-6}}}}};
  Seconds in_switch_base{25e-6};
  double in_switch_speed = 1.12;
  bool pat = true;
  Bytes send_ll_limit{512 << 10};

  // DeepEP, as SGLang sets it up.
  bool own_exchange = true;
  Count exchange_cores = 20;
  Count low_latency_tokens = 512;

  // The limits are vLLM's.
  bool own_all_reduce = false;
  Count own_devices = 8;
  Bytes own_limit{8 << 20};
  Bytes one_shot_limit{2 << 20};
  Seconds own_latency{2e-6};
  Seconds own_second_pass;
  double own_share = 0.85;
  Bytes own_window{36 * 512 * 16};  // its blocks, their threads, and a load from each
};

void add_fields(Fields& fields, CollectiveLibrary& library);

}  // namespace tilesim
