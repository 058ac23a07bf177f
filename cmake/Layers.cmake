# The headers that nearly every file reads are parsed once. -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON turns that off.
set(tilesim_common_headers
  <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory> <numeric> <optional> <set> <span>
  <stdexcept> <string> <variant> <vector> <boost/container/small_vector.hpp>
  <boost/graph/compressed_sparse_row_graph.hpp> <boost/math/tools/toms748_solve.hpp> <fmt/core.h>)
file(CONFIGURE OUTPUT headers.cpp CONTENT "")
add_library(tilesim_headers OBJECT ${PROJECT_BINARY_DIR}/headers.cpp)
target_link_libraries(tilesim_headers PRIVATE fmt::fmt Boost::headers tilesim_warnings)
target_precompile_headers(tilesim_headers PRIVATE ${tilesim_common_headers})

# tilesim_layer(NAME [FOLDER folder] [UNITY] [COLD] [USES targets...] [PRIVATE libraries...])
#
# Makes a folder, by default the current one, a library. Its headers are reached through a link in the build tree
# that only its users see, so an include against the direction of the design does not compile.
# UNITY compiles the folder as one file, so its private names must differ. That halves the build.
# COLD is for code that takes no time to speak of, and so does not repay being optimised much.
function(tilesim_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "UNITY;COLD" "FOLDER" "USES;PRIVATE")
  get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}/${arg_FOLDER}" ABSOLUTE)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "^(cuda|harness|joint|library|python|network/worker)/|(^|/)main\\.cpp$")
  list(TRANSFORM sources PREPEND ${folder}/)
  add_library(tilesim_${name} STATIC ${sources})
  if(arg_UNITY)
    set_target_properties(tilesim_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  if(arg_COLD)
    target_compile_options(tilesim_${name} PRIVATE $<$<CONFIG:Release>:-Og>)
  else()  # Clang takes a precompiled header only under the flags that it was made with.
    target_precompile_headers(tilesim_${name} REUSE_FROM tilesim_headers)
  endif()

  set(view ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET path PARENT_PATH above)
  file(MAKE_DIRECTORY ${view}/${above})
  file(CREATE_LINK ${folder} ${view}/${path} SYMBOLIC)
  target_include_directories(tilesim_${name} PUBLIC ${view})
  target_link_libraries(tilesim_${name} PUBLIC ${arg_USES} PRIVATE tilesim_warnings ${arg_PRIVATE})
endfunction()

# tilesim_unity_by_folder(LAYER)
#
# Compiles each of the layer's folders as one file, so private names must differ within a folder.
function(tilesim_unity_by_folder layer)
  set_target_properties(tilesim_${layer} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources tilesim_${layer} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# tilesim_embed(LAYER FUNCTION KIND FOLDER)
#
# Compiles the TOML files of FOLDER into the layer, as `Catalog tilesim::FUNCTION()`.
function(tilesim_embed layer function kind folder)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.toml)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  # The list is a dependency too, so that deleting a preset takes it out of the program.
  file(CONFIGURE OUTPUT ${function}.list CONTENT "${files}")
  add_custom_command(
    OUTPUT ${output}
    COMMAND tilesim-embed ${output} ${function} ${kind} ${files}
    DEPENDS ${files} tilesim-embed ${CMAKE_CURRENT_BINARY_DIR}/${function}.list
    VERBATIM)
  target_sources(tilesim_${layer} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Sets `variable` to the programs that this build makes. They find each other by lying in one folder.
function(tilesim_programs variable)
  set(found tilesim)
  foreach(program tilesim-network tilesim-probe)
    if(TARGET ${program})
      list(APPEND found ${program})
    endif()
  endforeach()
  set(${variable} ${found} PARENT_SCOPE)
endfunction()
