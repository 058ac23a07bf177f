#include "workloads/stack/stack.hpp"

#include <filesystem>

#include "hw_models/devices/hardware_file.hpp"
#include "support/limits.hpp"
#include "workloads/stack/release.hpp"

namespace tilesim {
namespace {

// The architecture and those that it descends from, the oldest first.
std::vector<Document> ancestry(const Hardware& hardware) {
  if (hardware.architecture.empty()) return {};
  return architecture_catalog().open_with_bases(hardware.architecture);
}

CoreRoom architecture_room(Hardware hardware, const std::vector<Document>& architectures) {
  constexpr auto kKeys =
      names("registers.capacity", "smem.capacity", "matrix.tensor_memory", "core.threads", "core.blocks");
  Settings room;
  for (const Document& file : architectures) {
    for (const Entry& entry : file.entries) {
      if (std::ranges::count(kKeys, entry.key) > 0) room.emplace_back(entry.key, entry.text);
    }
  }
  const Fields fields = fields_of(hardware, &room);
  for (const auto& [key, text] : room) fields.set(key, text);
  return room_of(hardware);
}

void add_variants(Document variants, const std::vector<Document>& architectures,
                  std::vector<Document>& layers) {
  for (const Document& architecture : architectures)
    layers.push_back(variants.take_table(architecture.origin));

  // The tables of other architectures are checked all the same, so that a slip shows wherever it is made.
  if (variants.preset) return;
  Stack unused;
  for (const std::string& other : architecture_catalog().names())
    fields_of(unused).set(variants.take_table(other));
  if (variants.entries.empty()) return;
  const Entry& stray = variants.entries.front();
  at_place(variants.place(stray), [&] {
    throw unknown_name("architecture", stray.key.substr(0, stray.key.find('.')),
                       architecture_catalog().names());
  });
}

// Whether no later preset starts from this document, so that a version is one of its own releases.
bool is_versioned(const std::vector<Document>& documents, const Document& document) {
  return std::none_of(&document + 1, documents.data() + documents.size(),
                      [](const Document& later) { return later.preset; });
}

// The search for a mapping goes through them all, for every operator.
void check_offer(double combinations) {
  if (combinations > limits::kStackTiles)
    throw InputError("offers {:.0f} combinations of tiles, and the limit is {}", combinations,
                     limits::kStackTiles);
}

void check(const GemmLibrary& gemm) {
  if (gemm.tile_m.empty() || gemm.tile_n.empty() || gemm.step_bytes.empty() || gemm.splits.empty() ||
      gemm.clusters.empty()) {
    throw InputError("needs tile_m, tile_n, step_bytes, splits and clusters; 'base' can supply them");
  }
  const std::size_t tiles = gemm.row_limits.size() + 1;
  if (tiles > 1 &&
      (gemm.tile_m.size() != tiles || gemm.tile_n.size() != tiles || gemm.clusters.size() != tiles)) {
    throw InputError("tile_m, tile_n and clusters need one entry more than row_limits");
  }
  const double shapes =
      tiles > 1 ? as_double(tiles) : product(gemm.tile_m.size(), gemm.tile_n.size(), gemm.clusters.size());
  check_offer(shapes * product(gemm.step_bytes.size(), gemm.splits.size()));
}

void check(const FlashLibrary& flash) {
  const std::size_t sizes = kHeadSizes.size();
  if (flash.tile_m.size() != sizes || flash.tile_n.size() != sizes ||
      (!flash.tile_n_fp8.empty() && flash.tile_n_fp8.size() != sizes)) {
    throw InputError("tile_m and tile_n need {} entries, one for each head size", sizes);
  }
  check_offer(as_double(flash.short_tiles.size()));
}

}  // namespace

void check_stack(const Stack& stack) {
  if (stack.training.backward.tile_m.size() != 2 || stack.training.backward.tile_n.size() != 2)
    throw InputError("backward: tile_m and tile_n need 2 entries");
  for (const auto& [key, release] :
       {std::pair{"release", &stack.release}, {"oldest_release", &stack.oldest_release}}) {
    if (!release->empty()) at_place(key, [text = release] { parse_release(*text); });
  }
  for (const GemmKind kind : all_values<GemmKind>()) {
    if (kind != GemmKind::engine_experts || stack.routing.engine != EngineExperts::none)
      at_place(name_of(kind), [&] { check(stack.gemms[kind]); });
  }
  for (const FlashKind kind : all_values<FlashKind>())
    at_place(name_of(kind), [&] { check(stack.flash[kind]); });
}

std::vector<Document> stack_layers(std::string_view preset_or_path, const Device& device,
                                   std::string_view version) {
  if (!version.empty()) at_place("stack_version", [&] { parse_release(version); });
  const std::vector<Document> architectures = ancestry(device.hardware);
  std::vector<Document> layers;
  std::vector<Document> documents = stack_catalog().open_with_bases(preset_or_path);
  for (Document& document : documents) {
    const std::string name =
        document.preset ? document.origin : std::filesystem::path(document.origin).stem().string();
    const auto add_fitted = [&](const std::string& suffix) {
      if (document.preset) layers.push_back(fitted_stack_catalog().fitted(name + suffix));
    };
    layers.push_back({document.origin, document.preset, {{"name", name}}});
    // A preset is other software than its base, with releases of its own. A user's file amends its base.
    if (document.preset)
      layers.back().entries.insert(layers.back().entries.end(), {{"release", ""}, {"oldest_release", ""}});
    Document older = take_older_releases(document, is_versioned(documents, document) ? version : "");
    Document variants = document.take_table("on");
    layers.push_back({document.origin, document.preset, std::move(document.entries)});
    add_fitted("");
    add_variants(std::move(variants), architectures, layers);
    for (const std::string& profile : device.profile.lineage) {
      if (profile != kSharedProfile) add_fitted('@' + profile);
    }
    add_fitted(std::string(kWholeRuns));
    if (older.entries.empty()) continue;
    variants = older.take_table("on");
    layers.push_back(std::move(older));
    add_variants(std::move(variants), architectures, layers);
    add_fitted("@older");
    add_fitted("@older" + std::string(kWholeRuns));
  }
  return layers;
}

Stack stack_of(const std::vector<Document>& layers, const Hardware& hardware) {
  Stack stack;
  if (!hardware.architecture.empty()) stack.written_for = architecture_room(hardware, ancestry(hardware));
  const Fields fields = fields_of(stack);
  for (const Document& layer : layers) fields.set(layer);
  return stack;
}

Stack load_stack(std::string_view preset_or_path, const Device& device, std::string_view version) {
  Stack stack = stack_of(stack_layers(preset_or_path, device, version), device.hardware);
  at_place(preset_or_path, [&] { check_stack(stack); });
  return stack;
}

}  // namespace tilesim
