tilesim_layer(frontend UNITY COLD USES tilesim_validate tilesim_study nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)
target_compile_definitions(tilesim_frontend PRIVATE TILESIM_VERSION="${PROJECT_VERSION}")

tilesim_unity_by_folder(frontend)
set_source_files_properties(cli/command_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/style.css)
file(READ report/style.css style_sheet)
file(CONFIGURE OUTPUT generated/report_style.hpp @ONLY CONTENT [[
#pragma once
namespace tilesim::report {
constexpr char kStyleSheet[] = R"css(@style_sheet@)css";
}
]])
target_include_directories(tilesim_frontend PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

# `measure --with torch` looks for this file beside the program.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/python/tilesim/_measure_torch.py ${PROJECT_BINARY_DIR}/tilesim-torch SYMBOLIC)

# So do `import` and `validate`, for the importers as one file that Python runs.
file(GLOB importers CONFIGURE_DEPENDS python/tilesim/_importers/*.py)
file(CONFIGURE OUTPUT packed/__main__.py CONTENT "from importers.command import main\nmain()\n")
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/packed/importers)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/tilesim-import DEPENDS ${importers}
  COMMAND ${CMAKE_COMMAND} -E copy ${importers} importers
  COMMAND ${CMAKE_COMMAND} -E tar cf ${PROJECT_BINARY_DIR}/tilesim-import --format=zip __main__.py importers
  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/packed VERBATIM)
add_custom_target(tilesim_importers DEPENDS ${PROJECT_BINARY_DIR}/tilesim-import)

add_executable(tilesim cli/main.cpp)
add_dependencies(tilesim tilesim_importers)
target_link_libraries(tilesim PRIVATE tilesim_frontend tilesim_warnings)
set_target_properties(tilesim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
