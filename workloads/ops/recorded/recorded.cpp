// A kernel that a profiler saw, and that is not understood. It is not simulated: it keeps its time.
#include "hw_models/devices/hardware_file.hpp"
#include "support/memo.hpp"
#include "workloads/ops/interface/op_type.hpp"
#include "workloads/ops/interface/operator_entry.hpp"

namespace tilesim {
namespace {

// What its time follows on another chip. One that has products may be bound by them or by memory, so it gains
// the less of the two.
enum class Scaling { memory, products, link, none };
constexpr auto names_of(Scaling /*unused*/) { return names("memory", "products", "link", "none"); }

struct Recorded {
  Seconds time;
  Scaling scaling = Scaling::memory;
  std::string hw;
  std::shared_ptr<const Hardware> seen_on = {};
};

const OpType& type_of(const Recorded& recorded);

double speed_up(const Recorded& recorded, const Hardware& now) {
  if (!recorded.seen_on || recorded.scaling == Scaling::none) return 1;
  const Hardware& then = *recorded.seen_on;
  if (recorded.scaling == Scaling::link)
    return now.link_bandwidth && then.link_bandwidth ? now.link_bandwidth / then.link_bandwidth : 1;
  const double memory = now.main_memory().bandwidth(now.clock) / then.main_memory().bandwidth(then.clock);
  const double products = now.peak(now.default_dtype()) / then.peak(then.default_dtype());
  return recorded.scaling == Scaling::memory ? memory : std::min(memory, products);
}

template <class Io>
void file_keys(Io& io, Recorded& recorded) {
  double time_us = in_microseconds(recorded.time);
  io.need("time_us", time_us, {1e-6, 1e12});
  recorded.time = microseconds(time_us);
  io.may("scales_with", recorded.scaling, Scaling::memory);
  io.may("hw", recorded.hw, "");
}

class RecordedType : public OpType {
 public:
  RecordedType() : OpType("recorded", Component::ffn) {
    runs_alone = false;
    provenance = Provenance::recorded;
  }

  Communication communication(const Operator& op, const Device& device,
                              const Stack& /*stack*/) const override {
    const auto& recorded = op.attributes.as<Recorded>();
    return {.latency = recorded.time / speed_up(recorded, device.hardware), .recorded = true};
  }

  void read(files::OperatorReader& in) const override {
    static Memo<Hardware> presets;
    Recorded recorded;
    file_keys(in.entry, recorded);
    in.check([&] {
      const auto load = [&] { return load_hardware(recorded.hw); };
      if (recorded.hw.empty()) return;
      recorded.seen_on = device_catalog().has(recorded.hw) ? presets.get(recorded.hw, load)
                                                           : std::make_shared<const Hardware>(load());
    });
    in.op.attributes = std::move(recorded);
  }

  void write(files::OperatorWriter& out, const Operator& op) const override {
    Recorded recorded = op.attributes.as<Recorded>();
    file_keys(out, recorded);
  }
};

const OpType& type_of(const Recorded& /*recorded*/) {
  static const RecordedType type;
  return type;
}

}  // namespace

void add_recorded(OpTypes& types) { types.push_back(&type_of(Recorded{})); }

}  // namespace tilesim
