get_filename_component(shared ${PROJECT_SOURCE_DIR}/../shared ABSOLUTE)

# Catch's macros take far longer to optimise than to run.
add_compile_options(-O0)

if(TARGET Catch2::Catch2WithMain)
  set(catch_main Catch2::Catch2WithMain)
else()
  set(catch_main tilesim_catch_main)
  add_library(tilesim_catch_main STATIC main.cpp)
  target_link_libraries(tilesim_catch_main PUBLIC Catch2::Catch2)
endif()

add_library(tilesim_testing INTERFACE)
target_link_libraries(tilesim_testing INTERFACE ${catch_main} tilesim_warnings)
target_include_directories(tilesim_testing INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tilesim_testing INTERFACE TILESIM_SHARED="${shared}")

# One program for each folder, compiled as one file. Cases tagged [shared] need the data folder beside the checkout.
function(tilesim_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  set_target_properties(test_${folder} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(test_${folder} PRIVATE tilesim_testing ${ARGN})
  add_test(NAME ${folder} COMMAND test_${folder} "~[shared]")
endfunction()

function(tilesim_shared_tests folder)
  add_test(NAME ${folder}.shared COMMAND test_${folder} "[shared]")
  if(NOT EXISTS ${shared}/models)
    set_tests_properties(${folder}.shared PROPERTIES DISABLED TRUE)
  endif()
endfunction()

# Lists a test that cannot be built here, so that CTest reports it as not run.
function(tilesim_disabled_tests folder reason)
  message(STATUS "The ${folder} tests are disabled: ${reason}")
  add_test(NAME ${folder} COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(${folder} PROPERTIES DISABLED TRUE)
endfunction()

tilesim_tests(support tilesim_support)
tilesim_tests(sim tilesim_core)
tilesim_tests(hw_models tilesim_core)
tilesim_tests(models tilesim_core)
tilesim_shared_tests(models)
tilesim_tests(workloads tilesim_core)
target_compile_definitions(test_workloads PRIVATE TILESIM_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
tilesim_shared_tests(workloads)
tilesim_tests(validate tilesim_core)
tilesim_tests(study tilesim_core)
add_subdirectory(fuzz)
tilesim_tests(library tilesim::tilesim tilesim_support nlohmann_json::nlohmann_json Threads::Threads)

if(SimGrid_FOUND)
  tilesim_tests(simgrid tilesim_core PkgConfig::SimGrid)
  tilesim_tests(network tilesim_core)
  target_compile_definitions(test_network PRIVATE TILESIM_WORKER_FOLDER="$<TARGET_FILE_DIR:tilesim-network>")
  tilesim_tests(sharding tilesim_core)
  target_compile_definitions(test_library PRIVATE TILESIM_HAS_WORKER)
  set_tests_properties(sharding workloads PROPERTIES ENVIRONMENT TILESIM_NETWORK=$<TARGET_FILE:tilesim-network>)
else()
  tilesim_disabled_tests(network "pkg-config did not find SimGrid")
  tilesim_disabled_tests(sharding "pkg-config did not find SimGrid")
  tilesim_disabled_tests(simgrid "pkg-config did not find SimGrid")
endif()

find_path(CUDA_OCCUPANCY_DIR cuda_occupancy.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_OCCUPANCY_DIR)
  tilesim_tests(occupancy tilesim_core)
  target_include_directories(test_occupancy SYSTEM PRIVATE ${CUDA_OCCUPANCY_DIR})
else()
  tilesim_disabled_tests(occupancy "the CUDA Toolkit's cuda_occupancy.h was not found")
endif()

# ./dev keeps the tests' Python packages here.
set(test_python ${PROJECT_SOURCE_DIR}/.venv/bin/python)
if(NOT EXISTS ${test_python})
  set(test_python ${Python3_EXECUTABLE})
endif()

# These drive the built program, as a user would. One that lacks a tool exits with 77, and is reported as skipped.
function(tilesim_python_test name script)
  if(NOT Python3_FOUND)
    tilesim_disabled_tests(${name} "Python 3.10 was not found")
    return()
  endif()
  add_test(NAME ${name} COMMAND ${test_python} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "TILESIM=$<TARGET_FILE:tilesim>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/cli:${CMAKE_CURRENT_SOURCE_DIR}/trace")
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  cli/test_*.py docs/test_links.py examples/test_*.py modelling/test_*.py report/test_*.py trace/test_*.py
  structure/test_*.py released/test_command.py released/test_files.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "(.*)/test_(.*)\\.py" "\\1.\\2" name ${script})
  tilesim_python_test(${name} ${script})
endforeach()

# The package's tests run in the Python that it was built for, and compare it with the program.
file(GLOB scripts CONFIGURE_DEPENDS python/test_*.py released/test_package.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/(.*)/test_(.*)\\.py" "\\1.\\2" name ${script})
  if(NOT TARGET tilesim_python)
    tilesim_disabled_tests(${name} "the Python package is not built")
    continue()
  endif()
  add_test(NAME ${name} COMMAND $<TARGET_PROPERTY:tilesim_python,TILESIM_INTERPRETER> -B ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "TILESIM=$<TARGET_FILE:tilesim>;PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/cli")
endforeach()

# The manual's Python blocks run in the package's Python too, and are skipped without it.
if(TARGET tilesim_python)
  add_test(NAME docs.blocks COMMAND $<TARGET_PROPERTY:tilesim_python,TILESIM_INTERPRETER> -B
    ${CMAKE_CURRENT_SOURCE_DIR}/docs/test_blocks.py)
  set_tests_properties(docs.blocks PROPERTIES ENVIRONMENT
    "TILESIM=$<TARGET_FILE:tilesim>;PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/cli")
else()
  tilesim_python_test(docs.blocks docs/test_blocks.py)
endif()

include(install/Tests.cmake)
include(pytorch/Tests.cmake)

tilesim_python_test(accuracy.shared accuracy/check.py ${shared}/measurements)
if(NOT EXISTS ${shared}/measurements)
  set_tests_properties(accuracy.shared PROPERTIES DISABLED TRUE)
endif()

if(TILESIM_SANITIZE STREQUAL "thread")
  # Shows that the stand-ins for oneTBB hide no race.
  add_executable(planted_race threads/planted_race.cpp)
  target_link_libraries(planted_race PRIVATE Threads::Threads tilesim_warnings)
  foreach(loop for pipeline)
    add_test(NAME threads.${loop} COMMAND sh -c "$<TARGET_FILE:planted_race> ${loop}; true")
    set_tests_properties(threads.${loop} PROPERTIES PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")
  endforeach()
endif()
