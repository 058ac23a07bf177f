#include "workloads/run/basis.hpp"

#include <cmath>

#include "hw_models/devices/distance.hpp"
#include "hw_models/devices/hardware_file.hpp"

namespace tilesim {
namespace {

// In points of error. docs/explanation/accuracy.md has the held-out trials behind the first five; the last is
// assumed.
constexpr double kOtherChip = 3;
constexpr double kEachDoubling = 4;
constexpr double kUnfitted = 25;
constexpr double kNewOperator = 50;
constexpr double kAcrossNodes = 10;
constexpr double kUntried = 8;
// What a server's suites add to the errors of their kernels.
constexpr double kScheduler = 4;
constexpr double kFirstToken = 18;
constexpr double kServedExperts = 6;
constexpr double kSpeculation = 8;
// No collective was measured on more devices than these, in one node and in all.
constexpr Count kMeasuredInNode = 8;
constexpr Count kMeasuredInAll = 128;
// Nor a training step on more than these.
constexpr Count kMeasuredInTraining = 512;
// A smaller part of the time is not worth a reader's attention.
constexpr double kWorthNaming = 0.01;

constexpr EnumArray<Family, std::string_view> kFamilyWords{
    {"16-bit GEMMs", "FP32 GEMMs", "quantised GEMMs", "weight-only GEMMs", "experts", "prefill attention",
     "decode attention", "latent prefill attention", "latent decode attention", "row kernels",
     "short convolutions", "chains of recurrent kernels", "fused recurrent kernels",
     "updates of recurrent state", "indexers", "top-k selection", "sparse latent attention"}};

class Assessment {
 public:
  Assessment(const Result& result, const Run& run, const Setup& setup)
      : result_(result),
        run_(run),
        setup_(setup),
        hardware_(setup.device.hardware),
        profile_(setup.device.profile) {
    for (const OpResult& op : result.ops) {
      if (!op.algorithm.empty()) communicating_ += op.metrics.busy;
      for (const KernelResult& kernel : op.kernels) {
        times_[kernel.family] += kernel.metrics.busy;
        if (std::string_view(kernel.name) == "gather_flash") gathering_ += kernel.metrics.busy;
      }
      total_ += op.metrics.busy;
    }
  }

  Basis assess() && {
    name_parameters();
    weigh_kernels();
    weigh_collectives();
    for (const Provenance provenance : {Provenance::declared, Provenance::unmeasured})
      weigh_new_operators(provenance);
    weigh_changes();
    weigh_choices();
    if (run_.service) weigh_server();
    if (const Seconds kept = result_.total.waits[Wait::unknown])
      note("the scaling of recorded kernels", share_of(kept) * kUnfitted);
    if (run_.step.phase == Phase::train) weigh_training();
    return std::move(basis_);
  }

 private:
  double share_of(Seconds time) const { return total_ ? time / total_ : 0; }

  void note(std::string words, double points) {
    basis_.unmeasured.push_back(std::move(words));
    basis_.expected_error_pct += points;
    if (basis_.footing == Footing::fitted) basis_.footing = Footing::inherited;
  }

  // From the chip that the parameters were fitted on, where that is known.
  double distance_from(const std::string& device) const {
    if (device_catalog().has(device)) return distance_between(hardware_, *preset_hardware(device));
    // The shared values' errors are those on devices that their fit had not seen.
    if (device != hardware_.name && device != kSharedProfile) return 1;
    if (device_catalog().has(hardware_.name)) return distance_from(hardware_.name);
    return hardware_.as_loaded ? distance_between(hardware_, *hardware_.as_loaded) : 0;
  }

  double error_of(const Evidence& evidence) const {
    if (evidence.device.empty()) return kUnfitted;
    return std::max(evidence.fitted_pct, evidence.cross_validated_pct) +
           (evidence.device == hardware_.name || evidence.device == kSharedProfile ? 0 : kOtherChip);
  }

  // The part that takes longest names the footing.
  void name_parameters() {
    const auto largest = static_cast<Family>(std::ranges::max_element(times_) - times_.data());
    const bool links_lead = communicating_ > times_[largest];
    const Evidence& main = links_lead ? profile_.link_evidence : profile_.evidence[largest];
    std::string source =
        "parameters fitted on " + (main.device == kSharedProfile ? "other GPUs" : main.device);
    if (main.device.empty()) {
      source = profile_.lineage.front() == kSharedProfile ? "the parameters that all GPUs share"
                                                          : "parameters set by hand";
    }
    const bool own = main.device == hardware_.name;
    if (!hardware_.changes.empty()) {
      basis_.footing = Footing::changed;
      basis_.account = fmt::format("{}, with {} changed", source, join(hardware_.changes, ", "));
    } else if (main.device.empty()) {
      basis_.account = source + ", which no measurement of these kernels on such a device backs";
    } else {
      basis_.footing = own ? Footing::fitted : Footing::inherited;
      basis_.account = own ? "parameters fitted on this device" : source + ", and inherited";
    }
    if (!main.device.empty() && main.cross_validated_pct == 0)
      basis_.account += "; the fit was not cross-validated";
  }

  void weigh_kernels() {
    std::vector<std::string> elsewhere;
    double missing_share = 0;
    for (const Family family : all_values<Family>()) {
      const double share = share_of(times_[family]);
      if (share == 0) continue;
      const Evidence& evidence = profile_.evidence[family];
      const double distance = distance_from(evidence.device.empty() ? hardware_.name : evidence.device);
      basis_.expected_error_pct += share * (error_of(evidence) + kEachDoubling * distance);
      distance_ += share * distance;
      if (evidence.device == hardware_.name || share < kWorthNaming) continue;
      elsewhere.emplace_back(kFamilyWords[family]);
      missing_share += share;
    }
    if (elsewhere.empty()) return;
    basis_.unmeasured.push_back(fmt::format("{} on this device", join(elsewhere, ", ")));
    constexpr double kMuch = 0.1;
    if (missing_share > kMuch && basis_.footing == Footing::fitted) basis_.footing = Footing::inherited;
  }

  void weigh_collectives() {
    const double share = share_of(communicating_);
    const Evidence& evidence = profile_.link_evidence;
    basis_.expected_error_pct += share * error_of(evidence);
    if (share == 0) return;
    const System& system = setup_.device.system;
    // The stages of a pipeline each have collectives of their own.
    const Count devices = run_.model ? run_.layout.stage_devices() : run_.devices;
    const bool measured = hardware_.name == system.measured.device && devices <= system.measured.devices;
    if (evidence.device != hardware_.name && !measured)
      basis_.unmeasured.emplace_back("collectives on this device");
    if (devices <= std::min(kMeasuredInNode, system.node.devices) && !system.platform) return;
    const double further = std::log2(std::max(1.0, as_double(devices) / kMeasuredInAll));
    const double points =
        share * (std::max(0.0, kAcrossNodes - error_of(evidence)) + kEachDoubling * further);
    if (measured) {
      basis_.expected_error_pct += points;
      return;
    }
    note(fmt::format("collectives over {} devices{}", devices,
                     devices > system.node.devices ? " in several nodes of this network" : ""),
         points);
  }

  // No measurement backs a declared kernel or a new operator, only the family that it named.
  void weigh_new_operators(Provenance provenance) {
    constexpr std::size_t kMostNamed = 3;
    const bool declared = provenance == Provenance::declared;
    for (const Family family : all_values<Family>()) {
      std::vector<std::string> ops;
      Seconds time;
      for (const OpResult& op : result_.ops) {
        if (op.provenance != provenance || std::ranges::count(op.kernels, family, &KernelResult::family) == 0)
          continue;
        ops.push_back(op.name);
        for (const KernelResult& kernel : op.kernels)
          time += kernel.family == family ? kernel.metrics.busy : Seconds{};
      }
      if (ops.empty()) continue;
      const std::size_t count = ops.size();
      ops.resize(std::min(count, kMostNamed));
      const std::string listed =
          join(ops, ", ") + (count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "");
      basis_.account +=
          fmt::format("; {} {} inherit{} those of the {} family", declared ? "declared" : "unmeasured",
                      listed, count == 1 ? "s" : "", name_of(family));
      const double error = declared ? kUnfitted : kNewOperator;
      note("the kernels of " + listed,
           share_of(time) * std::max(0.0, error - error_of(profile_.evidence[family])));
    }
  }

  void weigh_changes() {
    const bool in_kind = std::ranges::any_of(
        hardware_.changes, [&](const std::string& key) { return changes_kind(key, hardware_); });
    if (hardware_.changes.empty() || (!in_kind && distance_ == 0)) return;
    const bool software = std::ranges::all_of(
        hardware_.changes, [](const std::string& key) { return key.starts_with("stack."); });
    note(software ? "a stack with these changes" : "a device with these changes", in_kind ? kUntried : 0);
    constexpr double kAnotherGeneration = 1.5;
    if (distance_ > kAnotherGeneration && !hardware_.architecture.empty() && !setup_.stack.free_of_rules) {
      note(fmt::format(
               "kernels that were written for {} on so different a chip; --stack ideal compares chips alone",
               hardware_.architecture),
           0);
    }
  }

  double attention_share() const {
    return share_of(times_[Family::prefill] + times_[Family::decode] + times_[Family::latent_prefill] +
                    times_[Family::latent_decode]);
  }

  void weigh_choices() {
    if (run_.has_pattern) {
      basis_.account += "; the attention pattern takes those of flash attention";
      note("attention with this pattern", attention_share() * kUnfitted);
    } else if (gathering_) {
      note("attention over gathered keys", share_of(gathering_) * kUnfitted);
    }
    if (const auto& type = run_.step.kv_dtype; type && bits_of(*type) < 8 && attention_share() > 0)
      note(fmt::format("a KV cache in {}", name_of(*type)), attention_share() * kUnfitted);
    if (hardware_.mesh.link) note("a mesh on the chip", kUntried);
    if (hardware_.dies.bandwidth || hardware_.dies.latency) note("the links between dies", kUntried);
    if (hardware_.main_memory().on_chip()) note("a chip with no DRAM", kUntried);
    if (const Seconds inside = result_.total.waits[Wait::in_memory])
      note("compute in memory", kUnfitted * (inside / result_.total.time));
    for (const DType type : {DType::fp6, DType::mxfp4}) {
      if (run_.step.dtype == type) note(fmt::format("products in {}", name_of(type)), kUntried);
    }
    if (run_.layout.cp > 1) note("a sequence that several devices share", kUntried);
    if (run_.layout.pp > 1 && run_.step.phase != Phase::train) note("a pipeline of several stages", kUntried);
    if (setup_.stack.free_of_rules) note("kernels that no library has", kUntried);
    for (std::size_t tier = hardware_.main_level() + 1; tier < hardware_.levels.size(); ++tier) {
      if (result_.total.traffic(tier)) note(fmt::format("traffic to {}", hardware_.levels[tier].name), 0);
    }
  }

  void weigh_training() {
    if (setup_.stack.name == kTrainingStack)
      note("the default training stack, which borrows its costs from other stacks", 0);
    if (run_.layout.stage_devices() > kMeasuredInTraining)
      note(fmt::format("stragglers among {} devices", run_.layout.stage_devices()), 0);
    if (times_[Family::experts] || run_.layout.ep > 1) note("the backward pass of experts", kUntried);
    if (run_.model && !run_.model->mixers.empty()) note("the backward pass of recurrent layers", kUntried);
    if (run_.training.interleave > 1) note("an interleaved pipeline", 0);
  }

  // Queues turn a small error in a step into a larger one in the time to the first token.
  void weigh_server() {
    const ServingLoad& load = run_.load;
    basis_.expected_error_pct += load.metric == ServingMetric::ttft ? kFirstToken : kScheduler;
    if (times_[Family::experts]) basis_.expected_error_pct += kServedExperts;
    if (load.draft_tokens > 0) basis_.expected_error_pct += kSpeculation;
    if (setup_.stack.name == kDefaultStack) basis_.account += "; the host's costs are those fitted for vLLM";
    if (load.prefill_replicas > 0) note("the time to the first token with separate pools", 0);
    if (!load.drafter.empty()) note("a drafter that is not the model's own", 0);
    if (load.shared_prefix > 0) note("hits in a prefix cache", 0);
  }

  const Result& result_;
  const Run& run_;
  const Setup& setup_;
  const Hardware& hardware_;
  const Profile& profile_;
  EnumArray<Family, Seconds> times_{};
  Seconds communicating_;
  Seconds gathering_;
  Seconds total_;
  double distance_ = 0;  // of the chip from those that were measured, by the kernels' shares of the time
  Basis basis_;
};

}  // namespace

Basis basis_of(const Result& result, const Run& run, const Setup& setup) {
  return Assessment(result, run, setup).assess();
}

}  // namespace tilesim
