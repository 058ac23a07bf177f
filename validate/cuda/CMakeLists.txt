# tilesim-probe. Builds alone, with only the CUDA Toolkit, or as part of tilesim.
cmake_minimum_required(VERSION 3.22)
project(tilesim_probe LANGUAGES CXX)

option(TILESIM_BUILD_TESTS "Build the tests" OFF)
option(TILESIM_WERROR "Treat warnings as errors" OFF)
set(TILESIM_PROBE_ARCHITECTURES "" CACHE STRING "Such as 80;90. Default: 80, 89, 90, and 100 from CUDA 12.8")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${TILESIM_WERROR}>>:-Werror>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${TILESIM_WERROR}>>:--Werror=all-warnings>"
  # Host code only plans and checks, so optimising it further would cost build time and gain nothing.
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<NOT:$<CONFIG:Debug>>>:-O1>")

# All that needs no CUDA. The tests link these same objects against an emulated device.
add_library(probe_host STATIC
  host/csv.cpp host/device.cpp host/dtype.cpp host/hardware_file.cpp host/mapping.cpp host/nvml.cpp
  host/options.cpp host/plan.cpp host/power.cpp host/progress.cpp host/results.cpp host/sampling.cpp
  host/shape.cpp host/suites.cpp)
find_package(Threads REQUIRED)
target_link_libraries(probe_host PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
add_library(probe_operators OBJECT
  operators/attention.cpp operators/collective.cpp operators/gemm.cpp operators/layer.cpp
  operators/microbenchmarks.cpp operators/operators.cpp operators/rotation.cpp operators/rows.cpp
  operators/step.cpp operators/tensor.cpp)
target_link_libraries(probe_operators PUBLIC probe_host)

set(tensor_core_kernels kernels/attention.cu kernels/core_bench.cu kernels/gemm.cu)
set(plain_kernels kernels/elementwise.cu kernels/memory_bench.cu kernels/reductions.cu)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  # The architectures are given per target below.
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  enable_language(CUDA)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "tilesim-probe is skipped: nvcc was not found (put it on PATH, or set CUDACXX)")
elseif(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(STATUS "tilesim-probe is skipped: it needs nvcc 12 or later")
else()
  include(gpu/Probe.cmake)
endif()

if(TILESIM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
