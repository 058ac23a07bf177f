# The folders of the source are layers, each of which may include only those that it names. They are compiled
# in a few large units, since every unit pays again for the templates that all of them use. So the private
# names of a unit's files must differ.

# A unit takes up to 2 GB to compile, so a machine with little memory compiles fewer at once. One with plenty
# lets GCC collect its garbage less often, which saves a tenth of the time.
cmake_host_system_information(RESULT memory_mib QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR units_at_once "(${memory_mib} + 1500) / 2500")
math(EXPR heap_kib "${memory_mib} * 1024 / 12")
if(units_at_once LESS 1)
  set(units_at_once 1)
elseif(heap_kib GREATER 1200000)
  set(heap_kib 1200000)
endif()
set_property(GLOBAL APPEND PROPERTY JOB_POOLS units=${units_at_once})

# tilesim_unit(NAME LEVEL)
#
# LEVEL is the optimisation that the unit repays in a release build.
function(tilesim_unit name level)
  add_library(tilesim_unit_${name} OBJECT)
  set_target_properties(tilesim_unit_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 JOB_POOL_COMPILE units)
  target_include_directories(tilesim_unit_${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
  target_link_libraries(tilesim_unit_${name} PRIVATE tilesim_libraries tilesim_warnings)
  target_compile_definitions(tilesim_unit_${name} PRIVATE TILESIM_VERSION="${PROJECT_VERSION}")
  add_dependencies(tilesim_unit_${name} tilesim_layering)
  target_compile_options(tilesim_unit_${name} PRIVATE
    $<$<CONFIG:Release>:${level}> $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=${heap_kib}>)
endfunction()

# tilesim_bundle(NAME UNITS...)
#
# What a program links. A linker keeps the first copy of a template that it meets, so the most optimised units come first.
function(tilesim_bundle name)
  add_library(tilesim_${name} INTERFACE)
  target_include_directories(tilesim_${name} INTERFACE ${PROJECT_SOURCE_DIR})
  foreach(unit IN LISTS ARGN)
    target_link_libraries(tilesim_${name} INTERFACE $<TARGET_OBJECTS:tilesim_unit_${unit}>)
    add_dependencies(tilesim_${name} tilesim_unit_${unit})
  endforeach()
  target_link_libraries(tilesim_${name} INTERFACE tilesim_libraries)
endfunction()

# tilesim_layer(FOLDER [UNIT unit] [USES folders...] [PRIVATE folders...] [BUT unit patterns...])
#
# The layer may include what it USES and what those use in turn. Its own users do not get its PRIVATE ones.
# Its files go into the unit, BUT for those whose names match a pattern, which go into the other.
# With no unit, it is only checked.
function(tilesim_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "UNIT" "USES;PRIVATE;BUT")
  set_property(GLOBAL APPEND PROPERTY tilesim_layers ${folder})
  set(seen ${folder})
  foreach(kind USES PRIVATE)
    foreach(used IN LISTS arg_${kind})
      get_property(through GLOBAL PROPERTY tilesim_shows_${used})
      list(APPEND seen ${used} ${through})
    endforeach()
    list(REMOVE_DUPLICATES seen)
    if(kind STREQUAL "USES")
      set_property(GLOBAL PROPERTY tilesim_shows_${folder} ${seen})
    endif()
  endforeach()
  set_property(GLOBAL APPEND_STRING PROPERTY tilesim_rules "set(sees_${folder} ${seen})\n")
  set_property(GLOBAL PROPERTY tilesim_unit_of_${folder} ${arg_UNIT})
  set_property(GLOBAL PROPERTY tilesim_but_in_${folder} ${arg_BUT})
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

# Gives each file to the innermost layer that holds it, and adds the check of their includes to the build.
function(tilesim_finish_layers)
  get_property(layers GLOBAL PROPERTY tilesim_layers)
  get_property(rules GLOBAL PROPERTY tilesim_rules)
  list(SORT layers ORDER DESCENDING)
  set(taken "")
  foreach(layer IN LISTS layers)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${layer}/*.[ch]pp)
    list(REMOVE_ITEM files ${taken})
    list(APPEND taken ${files})
    string(APPEND rules "set(files_${layer} ${files})\n")
    get_property(unit GLOBAL PROPERTY tilesim_unit_of_${layer})
    get_property(patterns GLOBAL PROPERTY tilesim_but_in_${layer})
    list(POP_FRONT patterns other)
    list(JOIN patterns "|" patterns)
    list(FILTER files INCLUDE REGEX "\\.cpp$")
    list(FILTER files EXCLUDE REGEX "/main\\.cpp$")
    foreach(file IN LISTS files)
      if(patterns AND file MATCHES "/(${patterns})\\.cpp$")
        target_sources(tilesim_unit_${other} PRIVATE ${file})
      elseif(unit)
        target_sources(tilesim_unit_${unit} PRIVATE ${file})
      endif()
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT layers.cmake CONTENT "set(layers ${layers})\n${rules}")
  list(TRANSFORM taken PREPEND ${PROJECT_SOURCE_DIR}/)
  add_custom_command(
    OUTPUT layers.checked
    COMMAND ${CMAKE_COMMAND} -Drules=${PROJECT_BINARY_DIR}/layers.cmake -P cmake/CheckLayers.cmake
    COMMAND ${CMAKE_COMMAND} -E touch ${PROJECT_BINARY_DIR}/layers.checked
    DEPENDS ${taken} ${PROJECT_BINARY_DIR}/layers.cmake cmake/CheckLayers.cmake
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Checking that each folder includes only what it may"
    VERBATIM)
  add_custom_target(tilesim_layering DEPENDS layers.checked)
endfunction()
