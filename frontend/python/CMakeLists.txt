# The Python package. A wheel needs it; any other build has it only if its Python has nanobind.
if(NOT Python_EXECUTABLE)
  # ./dev keeps its packages in .venv.
  find_program(Python_EXECUTABLE python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin NO_CACHE)
endif()
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET HINTS ${nanobind_hint})
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "tilesim needs Python's headers and nanobind. On Debian or Ubuntu: apt-get install python3-dev")
  endif()
  message(STATUS "The Python package is left out: it needs Python 3.10, its headers and nanobind")
  return()
endif()

nanobind_add_module(tilesim_python NB_SUPPRESS_WARNINGS native.cpp native_studies.cpp)
set_target_properties(tilesim_python PROPERTIES UNITY_BUILD ON)
target_link_libraries(tilesim_python PRIVATE tilesim_frontend tilesim_warnings TBB::tbb)
target_compile_definitions(tilesim_python PRIVATE TILESIM_VERSION="${PROJECT_VERSION}")

tilesim_programs(programs)

# PYTHONPATH=build/python gives the package as a wheel lays it out, with links to the sources.
set(package ${PROJECT_BINARY_DIR}/python/tilesim)
set_target_properties(tilesim_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} TILESIM_INTERPRETER ${Python_EXECUTABLE})
add_dependencies(tilesim_python ${programs})
file(GLOB old_links ${package}/*.py ${package}/bin/*)
file(REMOVE ${package}/py.typed ${old_links})
file(MAKE_DIRECTORY ${package}/bin)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilesim tilesim/*.py tilesim/*.pyi)
foreach(source IN LISTS sources ITEMS py.typed _importers _timing)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilesim/${source} ${package}/${source} SYMBOLIC)
endforeach()
foreach(program IN LISTS programs)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${program} ${package}/bin/${program} SYMBOLIC)
endforeach()

if(SKBUILD)
  include(Wheel.cmake)
endif()
