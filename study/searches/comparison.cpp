#include "study/searches/comparison.hpp"

#include <algorithm>

#include "hw_models/devices/hardware_file.hpp"
#include "validate/harness/benchmark.hpp"

namespace tilesim {
namespace {

// A comma that no KEY= follows belongs to a list.
Settings parse_variant(std::string_view text) {
  Settings changes;
  for (const std::string& piece : split(text, ',')) {
    if (changes.empty() || piece.find('=') != std::string::npos) {
      changes.push_back(parse_setting(piece));
    } else {
      changes.back().second += ',' + piece;
    }
  }
  if (changes.empty()) throw InputError("'{}' is not KEY=VALUE", text);
  return changes;
}

// Any key that is no option passes for one of --set, which would suggest only its own.
void vary(RunSpec& spec, const Setting& change, const Answer& baseline) {
  const std::size_t settings = spec.set.size();
  spec.change(change.first, change.second);
  if (spec.set.size() == settings || change.first.find('.') != std::string::npos) return;
  Run run = baseline.run;
  Hardware hardware = baseline.setup.device.hardware;
  std::vector<std::string> known{"hw", "model", "stack", "stack_version"};
  for (const Fields& fields : {fields_of(run), fields_of(hardware)}) {
    for (const Field& field : fields.all()) known.push_back(field.key);
  }
  if (std::ranges::count(known, change.first) == 0) throw unknown_name("key", change.first, known);
}

// An operator that only a later run has goes after its predecessor there.
std::vector<std::string> merged_order(const std::vector<Comparison::Run>& runs) {
  std::vector<std::string> names;
  for (const Comparison::Run& run : runs) {
    auto next = names.begin();
    for (const OpResult& op : run.answer.outcome.result.ops) {
      const auto known = std::ranges::find(names, op.name);
      next = (known == names.end() ? names.insert(next, op.name) : known) + 1;
    }
  }
  return names;
}

}  // namespace

const OpResult* Comparison::op(std::size_t run, std::string_view name) const {
  const std::vector<OpResult>& ops = runs[run].answer.outcome.result.ops;
  const auto found = std::ranges::find(ops, name, &OpResult::name);
  return found == ops.end() ? nullptr : &*found;
}

Comparison compare(const RunSpec& spec, const std::vector<std::string>& devices,
                   const std::vector<std::string>& variants, bool inspect, Progress progress) {
  if (devices.size() * (1 + variants.size()) < 2)
    throw InputError("there is nothing to compare; give a second --hw, or a --variant");
  Comparison comparison;
  const Sources sources = open_sources();
  const auto answer_to = [&](const RunSpec& asked) {
    return ask(asked, sources, inspect,
               progress.part(comparison.runs.size(), devices.size() * (1 + variants.size())));
  };
  for (const std::string& device : devices) {
    RunSpec plain = spec;
    plain.hardware = device;
    const Answer answer = answer_to(plain);
    // A file may keep the name of the preset that it starts from.
    std::string name = answer.setup.device.hardware.name;
    if (std::ranges::count(comparison.runs, name, &Comparison::Run::label) > 0) name = device;
    comparison.runs.push_back({name, answer});
    for (const std::string& variant : variants) {
      at_place("--variant " + variant, [&] {
        RunSpec varied = plain;
        for (const Setting& change : parse_variant(variant)) vary(varied, change, answer);
        comparison.runs.push_back(
            {devices.size() > 1 ? fmt::format("{} {}", name, variant) : variant, answer_to(varied)});
      });
    }
  }
  comparison.operators = merged_order(comparison.runs);
  return comparison;
}

}  // namespace tilesim
