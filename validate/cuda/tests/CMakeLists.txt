find_package(Catch2 REQUIRED)
if(TARGET Catch2::Catch2WithMain)
  set(catch_main Catch2::Catch2WithMain)
else()
  file(CONFIGURE OUTPUT catch_main.cpp CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
  add_library(probe_catch_main STATIC ${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp)
  target_link_libraries(probe_catch_main PUBLIC Catch2::Catch2)
  set(catch_main probe_catch_main)
endif()

# Catch's macros take far longer to optimise than to run.
function(add_catch_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE ${catch_main})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

add_library(probe_fake_nvml MODULE fake_nvml.cpp)
set_target_properties(probe_fake_nvml PROPERTIES CXX_VISIBILITY_PRESET default)
add_catch_program(probe_host_tests input_test.cpp output_test.cpp power_test.cpp ../operators/rotation.cpp)
target_link_libraries(probe_host_tests PRIVATE probe_host)
target_compile_definitions(probe_host_tests PRIVATE
  PROBE_SOURCES="${PROJECT_SOURCE_DIR}" PROBE_FAKE_NVML="$<TARGET_FILE:probe_fake_nvml>")
add_dependencies(probe_host_tests probe_fake_nvml)
add_test(NAME probe.host COMMAND probe_host_tests)

# For tilesim's tests of `measure --describe`.
add_executable(imaginary-probe imaginary_probe.cpp)
target_link_libraries(imaginary-probe PRIVATE probe_host)

# The kernels' own source, as C++, on the emulator.
set(kernels ${tensor_core_kernels} ${plain_kernels})
list(TRANSFORM kernels PREPEND ${PROJECT_SOURCE_DIR}/)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(probe_emulated OBJECT ${kernels} emulator.cpp fibers.cpp)
target_include_directories(probe_emulated PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(probe_emulated PUBLIC
  -fsanitize=address,alignment -fno-sanitize-recover=all -fno-strict-aliasing -g1)
target_link_options(probe_emulated PUBLIC -fsanitize=address,alignment)
add_catch_program(probe_kernel_tests emulator_test.cpp kernels_test.cpp)
target_link_libraries(probe_kernel_tests PRIVATE probe_emulated probe_operators)
foreach(group emulator gemm attention rows layer microbenchmarks checking)
  add_test(NAME probe.kernels.${group} COMMAND probe_kernel_tests [${group}] --warn NoAssertions)
  set_tests_properties(probe.kernels.${group} PROPERTIES FAIL_REGULAR_EXPRESSION "No tests ran")
endforeach()

if(TARGET tilesim-probe)
  # CUDA is not linked, so the timer's calls reach the pretend runtime.
  add_catch_program(probe_timer_tests fake_runtime.cpp timer_test.cpp
    ../gpu/runtime.cpp ../gpu/stopwatch.cpp ../gpu/timer.cpp ../operators/rotation.cpp ../operators/tensor.cpp)
  target_include_directories(probe_timer_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(probe_timer_tests PRIVATE probe_host)
  add_test(NAME probe.timer COMMAND probe_timer_tests)

  get_target_property(definitions probe_gpu INTERFACE_COMPILE_DEFINITIONS)
  if(TILESIM_HAS_CUDNN IN_LIST definitions)
    add_catch_program(probe_cudnn_tests cudnn_test.cpp)
    target_link_libraries(probe_cudnn_tests PRIVATE probe_gpu)
    add_test(NAME probe.cudnn COMMAND probe_cudnn_tests)

    # Neither library is linked, so the calls reach the test's own cuDNN and the pretend runtime.
    add_catch_program(probe_cudnn_plan_tests cudnn_plan_test.cpp fake_runtime.cpp
      ../gpu/cudnn_attention.cpp ../gpu/cudnn_graph.cpp ../gpu/runtime.cpp)
    target_include_directories(probe_cudnn_plan_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})
    add_test(NAME probe.cudnn_plans COMMAND probe_cudnn_plan_tests)
  endif()

  add_test(NAME probe.command_line
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/command_line.sh $<TARGET_FILE:tilesim-probe>)
  add_test(NAME probe.instructions
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/instructions.sh $<TARGET_FILE:tilesim-probe>
      ${CUDAToolkit_BIN_DIR} ${CMAKE_SOURCE_DIR}/.venv ${probe_architectures})
  set_tests_properties(probe.instructions PROPERTIES SKIP_RETURN_CODE 77)
endif()
