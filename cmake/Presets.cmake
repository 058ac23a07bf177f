# Compiles the presets into the program, already parsed. Each folder becomes `Catalog tilesim::FUNCTION()`.
add_executable(tilesim-embed support/embed/main.cpp)
target_link_libraries(tilesim-embed PRIVATE tilesim_support tilesim_warnings)
target_compile_options(tilesim-embed PRIVATE -O0)
set_target_properties(tilesim-embed PROPERTIES RUNTIME_OUTPUT_DIRECTORY generated)

macro(tilesim_embed function kind folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.toml)
  list(APPEND presets ${files})
  list(APPEND catalogs ${function} ${kind} ${PROJECT_SOURCE_DIR}/${folder})
endmacro()

tilesim_embed(architecture_catalog architecture hw_models/devices/architectures)
tilesim_embed(device_catalog device hw_models/devices/presets)
tilesim_embed(profile_catalog profile hw_models/devices/profiles)
tilesim_embed(fitted_profile_catalog "fitted profile" hw_models/devices/fitted)
tilesim_embed(system_catalog system hw_models/devices/systems)
tilesim_embed(stack_catalog stack workloads/stack/presets)
tilesim_embed(fitted_stack_catalog "fitted stack" workloads/stack/fitted)
tilesim_embed(model_catalog model workloads/models/presets)
tilesim_embed(family_catalog "model family" workloads/models/families)

# The list is a dependency too, so that deleting a preset takes it out of the program.
file(CONFIGURE OUTPUT presets.list CONTENT "${presets}")
add_custom_command(
  OUTPUT generated/presets.cpp
  COMMAND tilesim-embed generated/presets.cpp ${catalogs}
  DEPENDS ${presets} tilesim-embed ${PROJECT_BINARY_DIR}/presets.list
  VERBATIM)
target_sources(tilesim_unit_added PRIVATE ${PROJECT_BINARY_DIR}/generated/presets.cpp)
