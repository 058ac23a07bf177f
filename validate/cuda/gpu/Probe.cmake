# The targets that need the CUDA Toolkit.
find_package(CUDAToolkit REQUIRED)
set(CMAKE_CUDA_STANDARD 17)

set(probe_architectures ${TILESIM_PROBE_ARCHITECTURES})
if(NOT probe_architectures)
  set(probe_architectures 80 89 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND probe_architectures 100)
  endif()
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_architectures)
foreach(architecture IN LISTS probe_architectures)
  if(NOT known_architectures MATCHES "sm_${architecture}\n")
    message(STATUS "This nvcc has no sm_${architecture}, so such a GPU will compile the probe's PTX")
    list(REMOVE_ITEM probe_architectures ${architecture})
  endif()
endforeach()

# One PTX serves every architecture, and stays in the binary for the driver to compile for any other.
function(add_kernels target oldest)
  add_library(${target} OBJECT ${ARGN})
  target_compile_options(${target} PRIVATE
    -Wno-deprecated-gpu-targets --gpu-architecture=compute_${oldest} --gpu-code=compute_${oldest})
  foreach(architecture IN LISTS probe_architectures)
    if(architecture GREATER_EQUAL oldest)
      target_compile_options(${target} PRIVATE --gpu-code=sm_${architecture})
    endif()
  endforeach()
endfunction()

add_kernels(probe_tensor_core_kernels 80 ${tensor_core_kernels})
# Timing cuBLASLt and the row kernels needs nothing of Ampere, so older GPUs can do that much.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
  add_kernels(probe_plain_kernels 70 ${plain_kernels} gpu/instruments.cu)
else()
  add_kernels(probe_plain_kernels 75 ${plain_kernels} gpu/instruments.cu)
endif()

add_library(probe_gpu STATIC
  gpu/absent_libraries.cpp gpu/bench.cpp gpu/cublaslt.cpp gpu/discovery.cpp gpu/runtime.cpp gpu/stopwatch.cpp
  gpu/timer.cpp)
target_link_libraries(probe_gpu
  PRIVATE probe_operators probe_plain_kernels probe_tensor_core_kernels
  PUBLIC probe_host CUDA::cublasLt CUDA::cudart_static)

# Links a library if it is installed and recent enough. CUDNN_ROOT and NCCL_ROOT name other places to look.
function(use_if_found name header library version_header least_major)
  option(TILESIM_PROBE_${name} "Use ${name} if it is installed" ON)
  set(roots ${${name}_ROOT} $ENV{${name}_ROOT} ${CUDAToolkit_BIN_DIR}/..)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${roots} PATH_SUFFIXES include)
  find_library(${name}_LIBRARY NAMES ${library} lib${library}.so.${least_major}
    HINTS ${roots} PATH_SUFFIXES lib64 lib)
  set(major 0)
  if(${name}_LIBRARY AND EXISTS ${${name}_INCLUDE_DIR}/${version_header})
    file(STRINGS ${${name}_INCLUDE_DIR}/${version_header} definition REGEX "#define ${name}_MAJOR +[0-9]")
    string(REGEX MATCH "[0-9]+" major "${definition}")
  endif()
  if(NOT TILESIM_PROBE_${name} OR NOT major GREATER_EQUAL least_major)
    message(STATUS "tilesim-probe is built without ${name} (it would take version ${least_major} or later)")
    return()
  endif()
  target_sources(probe_gpu PRIVATE ${ARGN})
  target_compile_definitions(probe_gpu PUBLIC TILESIM_HAS_${name})
  target_include_directories(probe_gpu SYSTEM PUBLIC ${${name}_INCLUDE_DIR})
  target_link_libraries(probe_gpu PUBLIC ${${name}_LIBRARY})
endfunction()

use_if_found(CUDNN cudnn.h cudnn cudnn_version.h 9 gpu/cudnn_attention.cpp gpu/cudnn_graph.cpp)
use_if_found(NCCL nccl.h nccl nccl.h 2 gpu/nccl.cpp)

add_executable(tilesim-probe main.cpp)
target_link_libraries(tilesim-probe PRIVATE probe_gpu)
set_target_properties(tilesim-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
