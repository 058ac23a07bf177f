set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/style.css)
file(READ report/style.css style_sheet)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/report_style.hpp @ONLY CONTENT [[
#pragma once
namespace tilesim::report {
constexpr char kStyleSheet[] = R"css(@style_sheet@)css";
}
]])

# Packs a Python package as one file that any Python runs. The program looks for that file beside itself.
function(tilesim_pack name package)
  set(archive ${PROJECT_BINARY_DIR}/${name})
  file(GLOB modules CONFIGURE_DEPENDS python/tilesim/${package}/*.py)
  file(CONFIGURE OUTPUT packed/${name}/__main__.py CONTENT "from ${package}.command import main\nraise SystemExit(main())\n")
  add_custom_command(OUTPUT ${archive} DEPENDS ${modules}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${archive} ${package}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${package}
    COMMAND ${CMAKE_COMMAND} -E copy ${modules} ${package}
    COMMAND ${CMAKE_COMMAND} -E tar cf ${archive} --format=zip __main__.py ${package}
    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/packed/${name} VERBATIM)
endfunction()
tilesim_pack(tilesim-import _importers)
tilesim_pack(tilesim-torch _timing)
add_custom_target(tilesim_packed DEPENDS ${PROJECT_BINARY_DIR}/tilesim-import ${PROJECT_BINARY_DIR}/tilesim-torch)

add_executable(tilesim cli/main.cpp)
add_dependencies(tilesim tilesim_packed)
target_link_libraries(tilesim PRIVATE tilesim_frontend tilesim_warnings)
set_target_properties(tilesim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
