// What a workload file says around its graphs: its defaults, passes, micro-batches and stages.
#include <set>

#include "hw_models/devices/hardware_file.hpp"
#include "hw_models/devices/system.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "workloads/files/formulas.hpp"
#include "workloads/files/graph_reader.hpp"
#include "workloads/ops/interface/operator_entry.hpp"

namespace tilesim {
namespace files {
namespace {

class FileReader {
 public:
  FileReader(WorkloadFile& file, const Fields& conditions, std::optional<DType> dtype)
      : file_(file), conditions_(conditions), asked_dtype_(dtype) {}

  void read(Entry top) {
    if (const Node version = top.at("format_version"); version.count({}) != kFormatVersion)
      version.refuse(fmt::format("is {}; this tilesim reads {}", version.text(), kFormatVersion));
    top.may("name", file_.name, std::filesystem::path(file_.path).stem().string());
    file_.stack = source(top, "stack", stack_catalog());
    top.may("stack_version", file_.stack_version, "");
    if (const auto node = top.find("saved_on")) read_saved_on(Entry(*node));
    file_.system = source(top, "system", system_catalog());
    top.may("dtype", dtype_, DType::bf16);
    dtype_ = asked_dtype_.value_or(dtype_);
    read_origin(top);
    top.may("phase", file_.phase, Phase::prefill);
    if (file_.phase == Phase::train)
      top.refuse("phase: a file holds the forward pass; run it with --phase train");
    bool benchmark = false;
    top.may("benchmark", benchmark, false);
    file_.caller = benchmark ? Caller::benchmark : Caller::model;
    read_conditions(top);
    layout_keys(top, layout_);
    if (const auto stages = top.find("stages")) read_stages(*stages);
    if (layout_.devices() > limits::kDevices)
      top.refuse(fmt::format("has over {} devices", limits::kDevices));
    file_.needs.devices = layout_.devices();
    each(top, "passes", limits::kPasses, [&](Entry& pass) { read_pass(pass); });
    const auto& batches = file_.passes.front().step.micro_batches;
    if (file_.is_module && (file_.passes.size() > 1 || batches.size() > 1 || layout_.devices() > 1 ||
                            operators_ > limits::kModuleOperators))
      top.refuse(fmt::format("a module is one graph on one device, of at most {} operators",
                             limits::kModuleOperators));
    read_pins(top);
    top.finish();
  }

 private:
  // Where there is only one of a thing, its keys may stand in place of the list.
  static void each(Entry& entry, const char* key, std::size_t most, const std::function<void(Entry&)>& read) {
    const auto list = entry.find(key);
    if (!list) return read(entry);
    for (const Node& node : list->items(1, most)) {
      Entry item(node);
      read(item);
      item.finish();
    }
  }

  // A preset, or a file beside this one.
  std::string source(Entry& top, const char* key, const Catalog& presets) const {
    const auto node = top.find(key);
    if (!node) return "";
    std::string name = node->text();
    if (presets.has(lower(name))) return name;
    std::error_code ignored;
    const auto path = absolute(std::filesystem::path(file_.path).parent_path() / name, ignored);
    if (!is_regular_file(path, ignored) && !path.has_extension())
      node->refuse(unknown_name(key, name, presets.names()).what());
    return path.string();
  }

  void read_origin(Entry& top) {
    constexpr std::size_t kMostNotes = 64;
    top.find("sizes");
    top.may("module", file_.is_module, false);
    top.may("split_units", file_.split_units, 0, {0, kExtent.high});
    top.may("split_note", file_.split_note, "");
    top.may("recorded_on", file_.recorded_on, "");
    if (const auto notes = top.find("notes")) {
      for (const Node& note : notes->items(0, kMostNotes)) file_.notes.push_back(note.text());
    }
  }

  void read_saved_on(Entry entry) {
    SavedOn& saved = file_.saved_on.emplace();
    entry.need("hw", saved.hardware);
    if (const auto node = entry.find("set")) {
      Entry changes(*node);
      for (const auto& change : changes.json().items())
        saved.changes.emplace_back(change.key(), changes.at(change.key()).text());
    }
    entry.finish();
  }

  void read_conditions(Entry& top) {
    for (const Field& field : conditions_.all()) {
      const auto node = top.find(field.key);
      if (!node) continue;
      const std::string& text = file_.conditions.emplace_back(field.key, node->text()).second;
      at_place(field.key, [&] { field.parse(text); });
    }
  }

  void read_pins(Entry& top) {
    const auto node = top.find("map");
    if (!node) return;
    Entry ops(*node);
    for (const auto& op : ops.json().items()) {
      Entry pins(ops.at(op.key()));
      if (!op_names_.contains(op.key()))
        ops.refuse(unknown_name("operator", op.key(), {op_names_.begin(), op_names_.end()}).what());
      for (const auto& pin : pins.json().items()) {
        const std::string text = pins.at(pin.key()).text();
        at_place(pins.place(), [&] { fields_of(file_.pins[op.key()]).set(pin.key(), text); });
      }
    }
  }

  void read_stages(const Node& list) {
    stages_.clear();
    for (Count first = 0; const Node& node : list.items(1, limits::kStages)) {
      Entry stage(node);
      Count layers = 0;
      stage.may("layers", layers, 0, {0, 1 << 20});
      const Count graph = stage.at("graph").count({0, limits::kStages - 1});
      stage.finish();
      stages_.push_back({{first, first + layers}, static_cast<std::size_t>(graph)});
      first += layers;
    }
    layout_.pp = std::ssize(stages_);
  }

  void read_pass(Entry& entry) {
    WorkloadFile::Pass& pass = file_.passes.emplace_back(WorkloadFile::Pass{{layout_, stages_, {}}});
    entry.may("weight", pass.weight, 1, kExtent);
    if (file_.passes.size() == 1 && pass.weight != 1)
      entry.refuse("the first pass runs once, so it takes no weight");
    Count total = 0;
    each(entry, "micro_batches", limits::kMicroBatches,
         [&](Entry& item) { total += pass.step.micro_batches.emplace_back(read_micro_batches(item)).count; });
    if (total > limits::kMicroBatches)
      entry.refuse(fmt::format("has over {} micro-batches", limits::kMicroBatches));
    pass.step.layout.micro_batches = total;
  }

  MicroBatches read_micro_batches(Entry& entry) {
    MicroBatches equal;
    entry.may("count", equal.count, 1, {1, limits::kMicroBatches});
    each(entry, "graphs", limits::kStages, [&](Entry& item) {
      for (const Segment& segment : equal.graphs.emplace_back(read_graph(item, dtype_, file_)).segments) {
        for (const Operator& op : segment.ops) op_names_.insert(op.name);
        operators_ += segment.ops.size();
      }
      if (operators_ > limits::kFileOperators)
        item.refuse(fmt::format("has over {} operators; give like layers once, with 'repeats'",
                                limits::kFileOperators));
    });
    std::set<std::size_t> used;
    for (const StageLayers& stage : stages_) used.insert(stage.kind);
    if (used.size() != equal.graphs.size() || *used.rbegin() >= used.size())
      entry.refuse(fmt::format("'stages' must use each of its {} graphs, and no other", equal.graphs.size()));
    if (stages_.size() == 1) return equal;

    Entry handover(entry.at("handover"));
    equal.handover = read_graph(handover, dtype_, file_);
    handover.finish();
    const std::vector<Segment>& segments = equal.handover.segments;
    if (segments.size() > 1 || segments[0].ops.size() > 1 || !segments[0].ops[0].type().communicates)
      handover.refuse("must be one send");
    return equal;
  }

  WorkloadFile& file_;
  const Fields& conditions_;
  std::optional<DType> asked_dtype_;
  DType dtype_ = DType::bf16;
  Layout layout_;
  std::vector<StageLayers> stages_{{}};
  std::set<std::string> op_names_;
  std::size_t operators_ = 0;
};

}  // namespace
static WorkloadFile read_entries(WorkloadFile file, const Fields& conditions, const ModuleChoices& choices) {
  at_place(file.path, [&] {
    auto json = parse_json<Json>(file.text);
    file.sizes = work_out_formulas(json, choices);
    FileReader(file, conditions, choices.dtype).read(Entry({json, ""}));
  });
  return file;
}

}  // namespace files

WorkloadFile read_workload(const std::string& path, const Fields& conditions) {
  return files::read_entries({.path = path, .text = read_text(path, limits::kWorkloadBytes)}, conditions, {});
}

WorkloadFile reread_workload(const WorkloadFile& file, const Fields& conditions,
                             const ModuleChoices& choices) {
  return files::read_entries({.path = file.path, .text = file.text}, conditions, choices);
}

}  // namespace tilesim
