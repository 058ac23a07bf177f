#include <dlfcn.h>

#include <cmath>
#include <mutex>

#include "frontend/json/answer_json.hpp"
#include "sim/network/worker.hpp"
#include "support/text.hpp"
#include "workloads/run/sources.hpp"

// The public header gives these names a second meaning, so it comes last.
namespace tilesim::inner {
using tilesim::InputError;
using tilesim::Metrics;
}  // namespace tilesim::inner

#include "tilesim/tilesim.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim {
inline namespace v1 {
namespace {

// The worker is found from where the library lies, so an installed prefix may move. In a build folder it is
// beside the library.
bool find_worker() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&find_worker), &library) == 0) return false;
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::canonical(library.dli_fname, ignored).parent_path();
  sim::set_worker_folder(exists(folder / sim::kWorkerProgram, ignored)
                             ? folder
                             : (folder / TILESIM_LIBRARY_TO_PROGRAMS).lexically_normal());
  return true;
}

// On loading, while a relative path to the library still holds.
[[maybe_unused]] const bool kWorkerIsFound = find_worker();

// `op` is empty for a run.
RunSpec spec_of(std::string_view op, const Options& options) {
  RunSpec spec;
  for (const auto& [key, value] : options) {
    if (key == "set" || key == "map") {
      (key == "set" ? spec.set : spec.map).push_back(value.text());
    } else {
      spec.change(key, value.text());
    }
  }
  if (spec.hardware.empty()) throw InputError("hw: is needed");
  if (!spec.op.empty()) throw InputError("op: is not an option, but the first argument of kernel()");
  if (!op.empty() && (spec.layer || !(spec.model + spec.requests + spec.workload).empty()))
    throw InputError("model, layer, requests and workload do not go with kernel()");
  spec.op = op;
  return spec;
}

// Most loops read a few figures, so the JSON waits until it is asked for.
class Simulation {
 public:
  Simulation(const RunSpec& spec, const Sources& sources) : answer_(ask(spec, sources)) {}

  const Answer& answer() const { return answer_; }
  const Json& json() const {
    std::call_once(written_, [&] { json_ = answer_json(answer_); });
    return json_;
  }

 private:
  Answer answer_;
  mutable std::once_flag written_;
  mutable Json json_;
};

std::shared_ptr<const Simulation> simulation_of(std::string_view op, const Options& options,
                                                const Sources& sources) {
  try {
    return std::make_shared<const Simulation>(spec_of(op, options), sources);
  } catch (const inner::InputError& error) {
    throw InputError(error.what());
  }
}

}  // namespace

struct Figures::Data {
  std::shared_ptr<const Simulation> simulation;
  std::optional<std::size_t> position = {};  // of an operator

  const Answer& answer() const { return simulation->answer(); }
  const Hardware& hardware() const { return answer().setup.device.hardware; }
  const OpResult& op() const { return answer().outcome.result.ops.at(position.value()); }
  const inner::Metrics& figures() const { return position ? op().metrics : answer().outcome.result.total; }
  const Json& json() const {
    return position ? simulation->json().at("ops").at(*position) : simulation->json();
  }
};

struct Simulator::State {
  Sources sources = open_sources();
};

std::string_view version() noexcept { return TILESIM_VERSION; }

InputError::~InputError() = default;

Value::Value(const char* text)
    : text_(text != nullptr ? text : throw InputError("a value is a null pointer")) {}
Value::Value(double number) : text_(fmt::format("{}", number)) {}

double Figures::time_us() const { return in_microseconds(data().figures().time); }
double Figures::flops() const { return data().figures().flops.value; }
std::string Figures::bound() const { return std::string(data().figures().bound(data().hardware())); }
double Figures::energy_j() const { return data().figures().energy.value; }

double Figures::traffic_bytes(std::string_view level) const {
  if (level == "link") return std::round(data().figures().sent.value);
  std::vector<std::string> known{"link"};
  for (std::size_t index = 0; const MemoryLevel& candidate : data().hardware().levels) {
    if (candidate.name == level) return std::round(data().figures().traffic(index).value);
    known.push_back(candidate.name);
    ++index;
  }
  throw InputError(unknown_name("level", level, known).what());
}

double Figures::number(std::string_view key) const {
  const Json* json = &data().json();
  for (const std::string& part : split(key, '.')) {
    if (!json->is_object()) throw InputError(fmt::format("unknown key '{}'", key));
    if (!json->contains(part)) {
      std::vector<std::string> known;
      for (const auto& item : json->items()) known.push_back(item.key());
      throw InputError(unknown_name("key", part, known).what());
    }
    json = &json->at(part);
  }
  if (!json->is_number()) throw InputError(fmt::format("'{}' holds no number in this result", key));
  return json->get<double>();
}

std::string Op::name() const { return data().op().name; }
std::string Op::kind() const { return std::string(data().op().kind); }
std::string Op::component() const { return std::string(name_of(data().op().component)); }
double Op::count() const { return data().op().count; }

bool Result::fits() const { return data().answer().capacity.fits; }
std::vector<std::string> Result::warnings() const { return data().answer().warnings; }
std::string Result::json() const { return dump(data().json(), 2); }

std::vector<Op> Result::ops() const {
  std::vector<Op> ops;
  for (std::size_t position = 0; position < data().answer().outcome.result.ops.size(); ++position)
    ops.push_back(Op(std::make_shared<const Data>(Data{data().simulation, position})));
  return ops;
}

Simulator::Simulator() : state_(std::make_shared<const State>()) {}

Result Simulator::run(const Options& options) const {
  const Result::Data data{simulation_of("", options, state_->sources)};
  return Result(std::make_shared<const Result::Data>(data));
}

Result Simulator::kernel(std::string_view op, const Options& options) const {
  if (op.empty()) throw InputError("op: is empty");
  const Result::Data data{simulation_of(op, options, state_->sources)};
  return Result(std::make_shared<const Result::Data>(data));
}

}  // namespace v1
}  // namespace tilesim
