cmake_minimum_required(VERSION 3.22)
project(tilesim VERSION 0.1.0 LANGUAGES CXX)

option(TILESIM_BUILD_TESTS "Build the tests and benchmarks" ON)
option(TILESIM_BUILD_PROBE "Build validate/cuda: the probe where nvcc exists, and its tests" ON)
option(TILESIM_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# -O3 takes longer to build, and the engine has no loops for it to vectorise.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The layers go into the Python module too. With hidden symbols, that costs the program nothing.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(tilesim_warnings INTERFACE)
target_compile_options(tilesim_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers $<$<BOOL:${TILESIM_WERROR}>:-Werror>)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC misreads the inline buffer of Boost's small_vector.
  target_compile_options(tilesim_warnings INTERFACE -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread)
endif()

find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(NLopt REQUIRED IMPORTED_TARGET nlopt)
find_library(CSV_LIBRARY csv REQUIRED)

include(cmake/Layers.cmake)
foreach(layer support sim hw_models workloads validate study frontend)
  add_subdirectory(${layer})
endforeach()

if(TILESIM_BUILD_TESTS)
  find_package(Catch2 QUIET)
  find_package(Python3 3.10 QUIET)
  if(NOT Catch2_FOUND)
    message(WARNING "The tests are left out: Catch2 was not found")
    set(TILESIM_BUILD_TESTS OFF)
  endif()
endif()
if(TILESIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TILESIM_BUILD_PROBE)
  add_subdirectory(validate/cuda)
endif()

# For ./dev, which builds the probe only where there is one.
if(TARGET tilesim-probe)
  set(TILESIM_HAS_PROBE ON CACHE INTERNAL "")
else()
  set(TILESIM_HAS_PROBE OFF CACHE INTERNAL "")
endif()
