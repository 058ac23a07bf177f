#include "frontend/json/answer_json.hpp"

#include "frontend/json/serving_json.hpp"
#include "frontend/json/training_json.hpp"
#include "hw_models/devices/area.hpp"

namespace tilesim {
namespace {

constexpr std::size_t kRoom = 48;  // for the members of the largest object
constexpr std::size_t kRoomForLevels = 16;

Json mapping_json(Mapping mapping) {
  if (mapping == Mapping{}) return Json::object();
  Json json = object_with_room(kRoomForLevels);
  const Json all = json_of(fields_of(mapping));
  for (const auto& item : all.items()) {
    if (item.value() != 0) json[item.key()] = item.value();
  }
  return json;
}

Json ratio(Flops flops, Bytes bytes) { return bytes ? Json((flops / bytes).value) : Json(); }

Json waits_json(const Metrics& metrics, const Hardware& hardware) {
  Json waits = object_with_room(kRoomForLevels);
  for (std::size_t level = 0; level < hardware.levels.size(); ++level)
    waits[hardware.levels[level].name] = in_microseconds(metrics.level_waits[level]);
  for (const Wait wait : all_values<Wait>())
    waits[std::string(name_of(wait))] = in_microseconds(metrics.waits[wait]);
  return waits;
}

void add_figures(Json& json, const Metrics& metrics, const Hardware& hardware) {
  const auto by_level = [&](const auto& value_of) {
    Json levels = object_with_room(kRoomForLevels);
    for (std::size_t level = 0; level < hardware.levels.size(); ++level)
      levels[hardware.levels[level].name] = value_of(level);
    return levels;
  };
  const auto bytes = [&](const auto& bytes_of, Bytes link) {
    Json levels =
        by_level([&](std::size_t level) { return exact_number(std::round(bytes_of(level).value)); });
    levels["link"] = exact_number(std::round(link.value));
    return levels;
  };
  json["time_us"] = in_microseconds(metrics.time);
  json["busy_us"] = in_microseconds(metrics.busy);
  json["bound"] = metrics.bound(hardware);
  json["flops"] = exact_number(metrics.flops.value);
  json["issued_flops"] = exact_number(metrics.issued_flops.value);
  json["vector_flops"] = exact_number(std::round(metrics.vector_flops.value));
  json["traffic_bytes"] = bytes([&](std::size_t level) { return metrics.traffic(level); }, metrics.sent);
  json["read_bytes"] = bytes([&](std::size_t level) { return metrics.reads[level]; }, {});
  json["write_bytes"] = bytes([&](std::size_t level) { return metrics.writes[level]; }, metrics.sent);
  json["compulsory_bytes"] = exact_number(metrics.compulsory.value);
  json["intensity"] = ratio(metrics.flops, metrics.traffic(hardware.main_level()));
  json["compulsory_intensity"] = ratio(metrics.flops, metrics.compulsory);
  json["waits_us"] = waits_json(metrics, hardware);
  json["energy_j"] = metrics.energy.value;
  json["level_energy_j"] = by_level([&](std::size_t level) { return metrics.level_energy[level].value; });
}

Json kernel_json(const KernelResult& kernel, const Hardware& hardware, bool explained) {
  Json json = object_with_room(kRoom);
  json["name"] = kernel.name;
  json["family"] = name_of(kernel.family);
  json["time_us"] = in_microseconds(kernel.time);
  json["mapping"] = mapping_json(kernel.mapping);
  json["blocks"] = exact_number(kernel.blocks);
  json["waves"] = kernel.waves;
  json["tasks"] = exact_number(std::round(kernel.tasks));
  json["threads"] = kernel.footprint.threads;
  json["thread_registers"] = kernel.footprint.thread_registers;
  json["smem_bytes"] = exact_number(kernel.footprint.smem.value);
  json["occupancy"] = kernel.occupancy.blocks;
  json["occupancy_limit"] = name_of(kernel.occupancy.limit);
  json["count"] = exact_number(kernel.count);
  json["added_us"] = in_microseconds(kernel.metrics.time);
  json["bound"] = kernel.metrics.bound(hardware);
  json["waits_us"] = waits_json(kernel.metrics, hardware);
  json["padding_waste"] = kernel.metrics.waste();
  json["hit_rate"] = Json::object();
  for (std::size_t level = 0; level < hardware.levels.size(); ++level) {
    if (hardware.levels[level].kind == LevelKind::cache)
      json["hit_rate"][hardware.levels[level].name] = kernel.metrics.hit_rate(level, hardware);
  }
  if (!explained) return json;
  json["alternatives"] = Json::array();
  for (const Alternative& other : kernel.alternatives) {
    json["alternatives"].push_back({{"mapping", mapping_json(other.mapping)},
                                    {"chosen", other.mapping == kernel.mapping},
                                    {"time_us", in_microseconds(other.time)},
                                    {"waves", other.waves},
                                    {"occupancy", other.occupancy.blocks},
                                    {"requested_bytes", exact_number(std::round(other.requested.value))}});
  }
  return json;
}

Json inputs_json(const Answer& answer) {
  Run run = answer.run;
  Json json = object_with_room(kRoom);
  json["tilesim_version"] = TILESIM_VERSION;
  json["hw"] = answer.run.spec.hardware;
  json["profile"] = answer.setup.device.profile.lineage.back();
  json["stack"] = answer.run.spec.stack.empty() ? answer.setup.stack.name : answer.run.spec.stack;
  json["stack_version"] =
      answer.run.spec.stack_version.empty() ? Json() : Json(answer.run.spec.stack_version);
  json["system"] = answer.run.spec.system.empty() ? Json() : Json(answer.run.spec.system);
  // A list, because a key may be scaled twice.
  json["set"] = Json::array();
  for (const auto& [key, value] : answer.run.spec.changes())
    json["set"].push_back(fmt::format("{}={}", key, value));
  if (run.service) {
    json["op"] = run.op;
    json["model"] = run.spec.model;
  } else if (run.model) {
    json["model"] = run.spec.model;
    json["layer"] = run.step.layer;
    json["requests"] = Json::array();
    for (const Sequences& request : run.step.requests) {
      json["requests"].push_back({{"seq", request.q_len}, {"context", request.kv_len - request.q_len}});
    }
  } else if (run.file) {
    json["workload"] = run.spec.workload;
  } else {
    json["op"] = run.op;
  }
  const Fields keys = fields_of(run);
  json.update(json_of(keys));
  const Fields pins = fields_of(run.keys.pins);
  for (const Field& pin : pins.all()) json.erase(pin.key);
  for (const Field& field : keys.all()) {
    if (is_training_key(field.key) && !answer.trains()) json.erase(field.key);
  }
  json["map"] = Json::object();
  for (const auto& [op, mapping] : run.conditions.pins) json["map"][op] = mapping_json(mapping);
  return json;
}

void add_memory(Json& json, const Answer& answer) {
  const MemoryUse& use = answer.capacity.use;
  json["memory_bytes"] = {{"weights", exact_number(use.weights.value)},
                          {"kv_cache", exact_number(use.kv_cache.value)},
                          {"activations", exact_number(std::round(use.activations.value))},
                          {"reserve", exact_number(answer.capacity.reserve.value)}};
  if (answer.trains()) {
    json["memory_bytes"]["gradients"] = exact_number(std::round(use.gradients.value));
    json["memory_bytes"]["optimizer"] = exact_number(std::round(use.optimizer.value));
  }
  for (const Component component : all_values<Component>()) {
    if (component == Component::network || component == Component::bubble ||
        component == Component::optimizer)
      continue;
    json["weight_bytes"][std::string(name_of(component))] =
        exact_number(use.weights_by_component[component].value);
  }
  for (std::size_t index = 0; const MemoryLevel& level : answer.setup.device.hardware.shared_levels()) {
    const Holding& held = answer.capacity.held[index++];
    if (level.on_chip() && !held.total()) continue;
    Json& entry = json["held_bytes"][level.name];
    for (const Role role : all_values<Role>()) {
      const bool of_training = role == Role::gradients || role == Role::optimizer;
      if (role != Role::saved && (answer.trains() || !of_training))
        entry[std::string(name_of(role))] = exact_number(std::round(held.roles[role].value));
    }
    entry["prefetch"] = exact_number(std::round(held.prefetch.value));
    entry["reserve"] = exact_number(held.reserve.value);
  }
}

}  // namespace

std::optional<Json> headline(const Answer& answer, std::string_view key) {
  const Hardware& hardware = answer.setup.device.hardware;
  const Outcome& outcome = answer.outcome;
  const Metrics& total = outcome.result.total;
  const bool model = answer.run.model.has_value();
  if (key == "time_us") return in_microseconds(total.time);
  if (key == "bound") return total.bound(hardware);
  if (key == "flops") return exact_number(total.flops.value);
  if (key == "energy_j") return total.energy.value;
  if (key == "clock_mhz") return outcome.result.clock.value / 1e6;
  if (key == "area_mm2") return area_of(hardware).value;
  if (key == "fits") return answer.capacity.fits;
  if (key == "max_batch") return answer.has_headroom() ? Json(answer.max_batch()) : Json();
  if (key == "max_context") return answer.has_headroom() ? Json(answer.max_context()) : Json();
  if (key == "devices" && (answer.run.file || answer.run.service)) return answer.run.devices;
  if (key == "mfu" && outcome.trained) return outcome.trained->mfu;
  if (!model) return std::nullopt;
  if (key == "devices") return answer.run.layout.devices();
  if (key == "tokens_per_s") return answer.tokens() / total.time.value;
  if (key == "steady_tokens_per_s") return answer.tokens() / outcome.period.value;
  if (key == "energy_per_token_j") return outcome.energy.value / answer.tokens();
  if (!answer.generates()) return std::nullopt;
  if (key == "ttft_us") return in_microseconds(outcome.first_token);
  if (key == "tpot_us")
    return answer.time_per_token() ? Json(in_microseconds(*answer.time_per_token())) : Json();
  return std::nullopt;
}

Json op_json(const OpResult& op, const Hardware& hardware) {
  Json json = object_with_room(kRoom);
  json["name"] = op.name;
  json["kind"] = op.kind;
  json["component"] = name_of(op.component);
  json["count"] = exact_number(op.count);
  add_figures(json, op.metrics, hardware);
  json["mapping"] = mapping_json(op.mapping);
  if (!op.algorithm.empty()) json["mapping"]["algorithm"] = op.algorithm;
  return json;
}

Json answer_json(const Answer& answer, bool explained) {
  const Hardware& hardware = answer.setup.device.hardware;
  const Result& result = answer.outcome.result;
  Json json = object_with_room(kRoom);
  const auto add_headlines = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (std::optional<Json> value = headline(answer, key)) json[key] = std::move(*value);
    }
  };
  json.update(versioned());
  json["inputs"] = inputs_json(answer);
  add_figures(json, result.total, hardware);
  add_headlines({"clock_mhz", "area_mm2", "ttft_us", "tpot_us", "tokens_per_s", "steady_tokens_per_s",
                 "energy_per_token_j", "devices"});
  if (answer.outcome.served) {
    json.update(serving_json(*answer.outcome.served));
    json["metric_us"] = in_microseconds(answer.outcome.compared_time());
  } else if (answer.run.model) {
    for (const auto& [layers, busy] : answer.outcome.stages) {
      json["stages"].push_back({{"first_layer", layers.first},
                                {"layers", layers.end - layers.first},
                                {"busy_us", in_microseconds(busy)}});
    }
  }
  if (answer.trains()) json.update(training_json(answer, explained));
  add_memory(json, answer);
  add_headlines({"fits", "max_batch", "max_context"});
  json["basis"] = {{"footing", name_of(answer.basis.footing)},
                   {"expected_error_pct", std::round(10 * answer.basis.expected_error_pct) / 10},
                   {"account", answer.basis.account},
                   {"unmeasured", answer.basis.unmeasured}};
  json["warnings"] = answer.warnings;
  for (const OpResult& op : result.ops) {
    Json entry = op_json(op, hardware);
    for (const KernelResult& kernel : op.kernels)
      entry["kernels"].push_back(kernel_json(kernel, hardware, explained));
    json["ops"].push_back(std::move(entry));
  }
  if (explained) json["explanation"] = explanation_json(answer);
  return json;
}

}  // namespace tilesim
