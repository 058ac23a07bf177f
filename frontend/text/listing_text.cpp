#include "frontend/text/listing_text.hpp"

#include "frontend/text/text_table.hpp"
#include "frontend/words/words.hpp"
#include "hw_models/devices/area.hpp"
#include "hw_models/devices/hardware_file.hpp"
#include "hw_models/devices/package.hpp"
#include "hw_models/devices/power.hpp"
#include "workloads/models/model_file.hpp"
#include "workloads/models/model_size.hpp"

namespace tilesim {
namespace {

std::string count_text(double count) {
  return count >= 1e9 ? rounded_text(count / 1e9) + "B" : rounded_text(count / 1e6) + "M";
}

std::string power_text(const Hardware& hardware) {
  const Device device{hardware, load_profile(hardware.profile, hardware)};
  const PowerModel power(device);
  const Hertz reference = device.profile.power.reference_clock;
  TextTable idle({fmt::format("idle at the reference {}", rounded_text(reference)), ">W"});
  for (const auto& [name, watts] : idle_parts(hardware))
    idle.add({std::string(name), fmt::format("{:.1f}", watts.value)});
  idle.add_rule();
  idle.add({"total", fmt::format("{:.1f}", power.idle(reference).value)});
  TextTable curve({">clock", ">voltage", ">idle"});
  for (const double share : {1.0, 0.8, 0.6, 0.4}) {
    const Hertz clock = hardware.clock * share;
    curve.add({rounded_text(clock), fmt::format("{:.0f}%", 100 * power.voltage(clock)),
               rounded_text(power.idle(clock))});
  }
  return fmt::format(
      "{}\n{}The energies below hold at 100%. Those on the chip go with the square of the voltage.\n",
      idle.text(), curve.text());
}

}  // namespace

std::string fields_text(const Fields& fields) {
  TextTable table({"key", "value", "meaning"});
  for (const Field& field : fields.all()) {
    const std::string text = field.print();
    if (is_figure(field) && !text.empty() && text.size() < 40)
      table.add({field.key, text, std::string(field.meaning)});
  }
  return table.text();
}

std::string list_text(const std::vector<Model>& models) {
  TextTable table({"model", ">parameters", ">active", ">layers", ">hidden", ">KV a token"});
  for (const Model& model : models) {
    const ModelSize size = model_size(model);
    table.add({model.name, count_text(size.parameters), count_text(size.active_parameters),
               std::to_string(model.layers), std::to_string(model.hidden),
               rounded_text(size.kv_bytes_per_token)});
  }
  return table.text();
}

std::string list_text(const std::vector<Hardware>& devices) {
  TextTable table(
      {"device", "arch", ">cores", ">16-bit peak", ">memory", ">bandwidth", ">L2", ">power", "profile"});
  for (const Hardware& hardware : devices) {
    table.add(
        {hardware.name, hardware.architecture, std::to_string(hardware.cores),
         rounded_text(hardware.peak(hardware.default_dtype())), exact_text(hardware.main_memory().capacity),
         exact_text(hardware.main_memory().bandwidth(hardware.clock)),
         hardware.shared_levels().front().on_chip() ? exact_text(hardware.shared_levels().front().capacity)
                                                    : "-",
         rounded_text(hardware.power_limit), hardware.profile});
  }
  return table.text();
}

std::string model_text(Model model) {
  const ModelSize size = model_size(model);
  TextTable parts({"part", ">parameters", ">at 16 bits", ">share"});
  const auto add_part = [&](const std::string& name, double parameters) {
    parts.add({name, fmt::format("{:.0f}", parameters), rounded_text(element_size(DType::bf16) * parameters),
               fmt::format("{:.1f}%", 100 * parameters / size.parameters)});
  };
  for (const auto& [name, parameters] : size.parts) add_part(name, parameters);
  std::string out = wrapped(fmt::format(
      "{}: {} parameters, {} active for a token; {} of 16-bit KV cache a token{}", model.name,
      count_text(size.parameters), count_text(size.active_parameters), exact_text(size.kv_bytes_per_token),
      size.state_bytes_per_sequence
          ? fmt::format(", and {} of state a sequence", exact_text(size.state_bytes_per_sequence))
          : ""));
  parts.add_rule();
  add_part("total", size.parameters);
  out += '\n' + parts.text();
  if (size.vision_parameters > 0)
    out += fmt::format("Its vision tower has {} more, and runs with --images.\n",
                       count_text(size.vision_parameters));
  if (model.mtp) out += fmt::format("Its multi-token-prediction layer is the model {}:mtp.\n", model.name);
  out += "\nChange any of these with --set model.KEY=VALUE:\n\n";
  return out + fields_text(fields_of(model));
}

std::string hardware_text(Hardware hardware) {
  std::string out = fmt::format("{}\n{}\nDerived, so they follow --set:\n\n", hardware.name,
                                hardware.source.empty() ? "" : wrapped("Source: " + hardware.source));
  TextTable peaks({"dtype", ">peak", ">ridge, FLOP/B", ">energy"});
  for (const DType type : kArithmeticTypes) {
    if (hardware.product_rate(type))
      peaks.add({std::string(name_of(type)), rounded_text(hardware.peak(type)),
                 fmt::format("{:.1f}", hardware.ridge(type)), rounded_text(hardware.product_energy(type))});
  }
  out += peaks.text();
  out += '\n';
  TextTable levels({"level", ">whole device", ">bandwidth", ">latency"});
  for (const MemoryLevel& level : hardware.levels) {
    const double copies = copies_of(level, hardware);
    levels.add({level.name, rounded_text(level.capacity * copies),
                rounded_text(level.bandwidth(hardware.clock) * copies),
                rounded_text(level.latency(hardware.clock))});
  }
  out += levels.text();
  if (!hardware.core.sequential)
    out += fmt::format("A core can have {} of loads in flight.\n", rounded_text(hardware.in_flight()));
  out += '\n' + power_text(hardware) + '\n';
  TextTable areas({"area, roughly", ">mm2"});
  for (const auto& [name, area] : area_parts(hardware)) areas.add({name, fmt::format("{:.1f}", area.value)});
  areas.add_rule();
  areas.add({"total", fmt::format("{:.1f}", area_of(hardware).value)});
  out += areas.text() + '\n';
  TextTable costs({"cost to make, roughly", ">dollars"});
  for (const auto& [name, dollars] : cost_parts(hardware))
    costs.add({std::string(name), fmt::format("{:.0f}", dollars)});
  costs.add_rule();
  costs.add({"total", fmt::format("{:.0f}", cost_of(hardware))});
  out += costs.text();
  out += "\nChange any of these with --set KEY=VALUE:\n\n";
  return out + fields_text(fields_of(hardware));
}

}  // namespace tilesim
