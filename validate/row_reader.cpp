#include "validate/row_reader.hpp"

#include <algorithm>

#include "workloads/models/model_file.hpp"

namespace tilesim {
namespace {

bool is_change(std::string_view key) {
  return key.find('.') != std::string_view::npos || key == "cores" || key == "clock";
}

// The row's own changes come before those of the command line.
void prepend(RunSpec& spec, const Settings& changes) {
  auto at = spec.set.begin();
  for (const auto& [key, text] : changes) at = spec.set.insert(at, fmt::format("{}={}", key, text)) + 1;
}

bool parses(const Field& field, const std::string& text) {
  try {
    field.parse(text);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

Case RowReader::read(const CsvRow& row) {
  Case result;
  try {
    std::vector<std::string> unused;
    const Cells given = cells_of(row, unused);
    Cells cells = given;
    read_setup(row, cells, result);
    const std::string op = lower(suite_.table.cell(row, "op"));
    RunSpec spec = result.choice;
    read_options(row, op, cells, spec);
    Run run = parse_run(spec, sources_, unused);
    refuse_near_misses(row, given, Run{.op = op});
    for (const auto& [key, column] : cells) {
      if (is_run_key(key) || is_geometry(key) || key == "model" || subject_of(key) == Subject::model)
        unused.push_back(fmt::format("{} is not used by {}", column, op));
    }
    result.warnings = std::move(unused);
    result.workload.emplace(std::move(run), *result.setup);
  } catch (const InputError& error) {
    result.problem = error.what();
  }
  return result;
}

// Where a key is given under two names, our own counts.
RowReader::Cells RowReader::cells_of(const CsvRow& row, std::vector<std::string>& unused) const {
  const CsvTable& table = suite_.table;
  Cells cells;
  for (const bool own_name : {true, false}) {
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
      const std::string& key = suite_.meanings[index].key;
      const std::string& column = table.columns[index];
      const std::string_view cell = trim(row.cells[index]);
      if (key.empty() || cell.empty() || (key == column) != own_name) continue;
      const std::string& first = cells.emplace(key, column).first->second;
      if (table.cell(row, first) != cell)
        unused.push_back(fmt::format("{} is not used, since {} is given", column, first));
    }
  }
  return cells;
}

// A file that lies beside the measurements goes with them, wherever they are read from.
std::string RowReader::located(std::string_view name) const {
  std::error_code ignored;
  const auto beside = std::filesystem::path(suite_.table.path).parent_path() / name;
  const bool found = beside.has_extension()
                         ? is_regular_file(beside, ignored)
                         : name.find('/') != std::string_view::npos && exists(beside, ignored);
  return found ? beside.string() : std::string(name);
}

std::string RowReader::text_for(const Field& field, const CsvRow& row, const std::string& column) const {
  if (field.quoted || field.print().starts_with('[')) return std::string(suite_.table.cell(row, column));
  return at_place(column, [&] { return suite_.table.number(row, column); });
}

std::shared_ptr<const Setup> RowReader::setup_of(const RunSpec& choice) {
  std::vector<std::string> words{choice.hardware, choice.profile, choice.stack, choice.stack_version,
                                 choice.system};
  words.insert(words.end(), choice.set.begin(), choice.set.end());
  auto& known = setups_[join(words, "\n")];
  if (!known) known = std::make_shared<const Setup>(sources_.setup(choice));
  return known;
}

void RowReader::read_setup(const CsvRow& row, Cells& cells, Case& result) {
  RunSpec& choice = result.choice = overrides_;
  const auto cell = [&](const char* key) {
    const auto column = cells.extract(key);
    return column ? suite_.table.cell(row, column.mapped()) : "";
  };
  // The row's release is one of the row's stack.
  if (std::string version(cell("stack_version")); choice.stack.empty() && choice.stack_version.empty()) {
    std::ranges::replace(version, ',', '.');
    choice.stack_version = version;
  }
  for (const auto& [key, name] : {std::pair{"hardware", &choice.hardware},
                                  {"profile", &choice.profile},
                                  {"stack", &choice.stack},
                                  {"system", &choice.system}}) {
    if (const std::string_view own = cell(key); name->empty() && !own.empty()) *name = located(own);
  }
  if (choice.stack.empty() && lower(suite_.table.cell(row, "phase")) == name_of(Phase::train))
    choice.stack = kTrainingStack;
  if (choice.hardware.empty()) throw InputError("names no hardware; fill in that column, or give --hw");
  if (std::ranges::any_of(cells, is_change, &Cells::value_type::first)) {
    RunSpec unchanged = choice;
    unchanged.set.clear();
    prepend(choice, read_changes(row, cells, *setup_of(unchanged)));
  }
  result.setup = setup_of(choice);
}

// A dotted name is the user's own unless it begins as some key does. Then it must be one.
Settings RowReader::read_changes(const CsvRow& row, Cells& cells, Setup unchanged) {
  const Fields fields = fields_of(unchanged);
  Settings changes;
  for (const auto& [key, column] : cells) {
    if (!is_change(key)) continue;
    const std::string table = key.substr(0, key.find('.')) + '.';
    const auto in_table = [&](const Field& field) { return field.key.starts_with(table); };
    const Field* field = fields.find(key);
    if (field == nullptr && subject_of(key) == Subject::hardware &&
        std::ranges::none_of(fields.all(), in_table))
      continue;
    known_.insert(column);
    if (subject_of(key) == Subject::model) continue;
    changes.emplace_back(key,
                         field != nullptr ? text_for(*field, row, column) : suite_.table.cell(row, column));
  }
  return changes;
}

void RowReader::read_options(const CsvRow& row, const std::string& op, Cells& cells, RunSpec& spec) const {
  if (op == kFileOp) throw unknown_name("op", op, known_ops());
  Run keys{.op = op};
  const Fields fields = fields_of(keys);
  for (const Field& field : fields.all()) {
    if (const auto column = cells.extract(field.key))
      spec.options.emplace_back(field.key, text_for(field, row, column.mapped()));
  }
  for (auto& [key, text] : spec.options) {
    if (key == "arrivals" || key == "drafter" || key == "prefill_hw") text = located(text);
  }
  if (op == kServeOp) spec.op = op;
  if (runs_model(op)) return read_model(row, op, cells, spec);
  spec.op = op;
  // A file may mix models with single operators.
  std::erase_if(spec.set, [](const std::string& text) {
    return subject_of(parse_setting(text).first) == Subject::model;
  });
}

void RowReader::read_model(const CsvRow& row, const std::string& op, Cells& cells, RunSpec& spec) const {
  spec.layer = op == "layer";
  if (op == "generate") spec.change("phase", op);
  const auto named = cells.extract("model");
  const auto spelt_out = [&](const char* key) { return cells.contains(key); };
  if (!named && (op != "layer" ||
                 !std::ranges::all_of(std::array{"hidden", "heads", "kv_heads", "head_dim", "intermediate"},
                                      spelt_out)))
    throw InputError("needs 'model'");
  if (named) {
    spec.model = located(suite_.table.cell(row, named.mapped()));
  } else {
    spec.unnamed_model = std::make_shared<const Model>(spelled_out_model({}));
  }
  Model model;
  Settings changes;
  const Fields fields = fields_of(model);
  std::erase_if(cells, [&](const auto& cell) {
    const auto& [key, column] = cell;
    if (!is_geometry(key) && subject_of(key) != Subject::model) return false;
    const std::string own = key.substr(key.find('.') + 1);
    const Field* field = fields.find(own);
    changes.emplace_back("model." + own,
                         field != nullptr ? text_for(*field, row, column) : suite_.table.cell(row, column));
    return true;
  });
  prepend(spec, changes);
}

// A column is a slip if the row leaves out the key that it resembles, and that key would take its cell.
void RowReader::refuse_near_misses(const CsvRow& row, const Cells& given, Run run) const {
  for (std::size_t index = 0; index < suite_.meanings.size(); ++index) {
    const std::string& meant = suite_.meanings[index].near_miss;
    const std::string text(trim(row.cells[index]));
    if (meant.empty() || text.empty() || given.contains(meant)) continue;
    Model model;
    const Fields fields = runs_model(run.op) && is_geometry(meant) ? fields_of(model) : fields_of(run);
    const Field* field = fields.find(meant);
    const bool names_preset = (meant == "stack" && stack_catalog().has(text)) ||
                              (meant == "system" && system_catalog().has(text)) ||
                              (meant == "profile" && profile_catalog().has(text));
    if (names_preset || (field != nullptr && parses(*field, text))) {
      throw InputError(
          "unknown column '{}'; did you mean '{}'? If it is your own, give it a less similar name",
          suite_.table.columns[index], meant);
    }
  }
}

}  // namespace tilesim
