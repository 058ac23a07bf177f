#include "frontend/json/study_json.hpp"

#include "frontend/json/answer_json.hpp"

namespace tilesim {
namespace {

Json change_json(const Sensitivity::Change& change) {
  Json json{{"factor", change.factor},
            {"time_us", in_microseconds(change.time)},
            {"speedup", change.speedup},
            {"energy_j", change.energy.value},
            {"added_area_mm2", change.added_area.value},
            {"bound", change.bound},
            {"fits", change.fits},
            {"held", change.held.empty() ? Json() : Json(change.held)},
            {"note", nullptr}};
  if (change.note.empty()) return json;
  for (Json& value : json) value = nullptr;
  json.update({{"factor", change.factor}, {"note", change.note}});
  return json;
}

Json study_inputs(const StudySpec& spec) {
  constexpr std::size_t kLongest = 200;
  Json inputs = Json::array();
  const auto add = [&](const std::string& key, const std::string& text) {
    if (!text.empty())
      inputs.push_back(
          {{"key", key}, {"value", text.size() > kLongest ? text.substr(0, kLongest) + "..." : text}});
  };
  const RunSpec& base = spec.base;
  for (const auto& [key, text] : Settings{{"model", base.model},
                                          {"op", base.op},
                                          {"workload", base.workload},
                                          {"hw", base.hardware},
                                          {"profile", base.profile},
                                          {"stack", base.stack},
                                          {"stack_version", base.stack_version},
                                          {"system", base.system},
                                          {"requests", base.requests},
                                          {"layer", base.layer ? "true" : ""}})
    add(key, text);
  for (const auto& [key, text] : base.options) add(key, text);
  add("set", join(base.set, ", "));
  add("map", join(base.map, ", "));
  for (const auto& [name, weight, changes] : spec.workloads) {
    std::string text = fmt::format("weight={}", weight);
    for (const auto& [key, value] : changes) text += fmt::format(", {}={}", key, value);
    add("workloads." + name, text);
  }
  for (const auto& [key, values] : spec.varied) add("vary." + key, join(values, ", "));
  if (spec.samples > 0) add("samples", fmt::format("{}, seed {}", spec.samples, spec.seed));
  add("require", join(spec.require, ", "));
  add("hold_area", spec.hold_area);
  if (spec.area_mm2 > 0) add("area_mm2", fmt::format("{}", spec.area_mm2));
  if (spec.keep_mappings) add("keep_mappings", "true");
  return inputs;
}

Json slice_json(const Slice& slice) {
  const auto side = [](const Slice::Side& bins) {
    return Json{{"key", bins.key}, {"labels", bins.labels}, {"unit", bins.unit ? Json(*bins.unit) : Json()}};
  };
  Json json{{"measure", slice.measure},
            {"across", side(slice.across)},
            {"down", side(slice.down)},
            {"exact", slice.exact}};
  for (const std::vector<Slice::Best>& line : slice.cells) {
    Json& cells = json["cells"].emplace_back(Json::array());
    for (const Slice::Best& best : line) {
      cells.push_back(best.value > 0
                          ? Json{{"value", best.value}, {"at", best.at}, {"feasible", best.feasible}}
                          : Json());
    }
  }
  return json;
}

// An object for each row, with a key for each column and null for an empty cell.
Json rows_json(const Columns& columns, const std::vector<Row>& rows) {
  Json json = Json::array();
  for (const Row& row : rows) {
    Json& cells = json.emplace_back(object_with_room(columns.size()));
    for (std::size_t index = 0; index < columns.size(); ++index)
      cells[columns[index].name] = cell_json(row[index]);
  }
  return json;
}

}  // namespace

Json columns_json(const Columns& columns) {
  Json json = Json::array();
  for (const auto& [name, type] : columns) json.push_back({{"name", name}, {"type", name_of(type)}});
  return json;
}

Json cell_json(const Cell& cell) {
  return std::visit(
      []<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, std::monostate>) {
          return Json();
        } else {
          return Json(value);
        }
      },
      cell);
}

Json sweep_json(const Study& study, const Overview& overview) {
  Json json = versioned();
  json.update({{"study", study.fingerprint()},
               {"points", overview.points},
               {"feasible_points", overview.feasible},
               {"failed_points", overview.failed},
               {"front_points", overview.front_size},
               {"keys", study.keys()},
               {"objectives", Json::array()},
               {"front", rows_json(study.columns(), overview.front)},
               {"warnings", warnings_of(overview)}});
  for (const Objective& objective : study.objectives())
    json["objectives"].push_back({{"name", objective.name}, {"goal", objective.maximised ? "max" : "min"}});
  return json;
}

Json sweep_page_json(const Study& study, const RowSource& rows) {
  constexpr std::size_t kMostOfFront = 200;
  const Overview overview = overview_of(study.columns(), study.objectives(), rows, kMostOfFront);
  Json json = sweep_json(study, overview);
  json["inputs"] = study_inputs(study.spec());
  json["samples"] = study.spec().samples;
  for (const auto& [note, points] : overview.notes)
    json["notes"].push_back({{"note", note}, {"points", points}});
  const auto number = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  for (const Overview::Point& point : overview.cloud) {
    Json& entry = json["cloud"].emplace_back(Json{{"feasible", point.feasible}});
    for (const std::optional<double>& value : point.objectives) entry["objectives"].push_back(number(value));
  }
  for (std::size_t place = 0; place < overview.front.size(); ++place) {
    for (const Objective& objective : study.objectives())
      json["front"][place]["objectives"].push_back(number(objective.value_in(overview.front[place])));
  }
  const Slices slices = slices_of(study, rows);
  for (const Slice& curve : slices.curves) json["curves"].push_back(slice_json(curve));
  for (const Slice& map : slices.heat_maps) json["heat_maps"].push_back(slice_json(map));
  return json;
}

Json layouts_json(const LayoutRanking& ranking, const char* key) {
  Json json = versioned();
  json[key] = rows_json(ranking.columns, ranking.rows);
  json["warnings"] = ranking.warnings;
  return json;
}

Json optimum_json(const Study& study, const std::vector<Row>& rows) {
  Json json = versioned();
  json.update({{"points", study.size()}, {"objective", study.objectives().front().name}});
  json["rows"] = rows_json(study.columns(), rows);
  return json;
}

Json sensitivity_json(const Sensitivity& sensitivity) {
  Json json = versioned();
  json["baseline"] = answer_json(sensitivity.baseline);
  json["baseline"].erase("ops");
  json.update({{"workloads", sensitivity.workloads}, {"time_us", in_microseconds(sensitivity.time)}});
  for (const auto& [key, value, changes] : sensitivity.resources) {
    Json resource{{"resource", key}, {"value", value}};
    for (const Sensitivity::Change& change : changes) resource["changes"].push_back(change_json(change));
    json["resources"].push_back(resource);
  }
  return json;
}

Json sensitivity_rows(const Sensitivity& sensitivity) {
  Json rows = Json::array();
  for (const auto& [key, value, changes] : sensitivity.resources) {
    for (const Sensitivity::Change& change : changes) {
      rows.push_back({{"resource", key}, {"value", value}});
      rows.back().update(change_json(change));
    }
  }
  return rows;
}

}  // namespace tilesim
