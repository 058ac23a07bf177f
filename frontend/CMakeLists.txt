tilesim_layer(frontend USES tilesim_validate PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(tilesim_frontend PRIVATE TILESIM_VERSION="${PROJECT_VERSION}")

add_executable(tilesim cli/main.cpp)
target_link_libraries(tilesim PRIVATE tilesim_frontend tilesim_warnings)
set_target_properties(tilesim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
