tilesim_layer(frontend UNITY USES tilesim_validate PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(tilesim_frontend PRIVATE TILESIM_VERSION="${PROJECT_VERSION}")
# Parsing flags and printing take no time to speak of, and optimising them takes minutes.
target_compile_options(tilesim_frontend PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Og>)
set_source_files_properties(cli/command_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(tilesim cli/main.cpp)
target_link_libraries(tilesim PRIVATE tilesim_frontend tilesim_warnings)
set_target_properties(tilesim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
