find_package(Catch2 REQUIRED)

add_library(tilesim_test_main STATIC main.cpp)
target_link_libraries(tilesim_test_main PUBLIC Catch2::Catch2 tilesim_support tilesim_warnings)
target_include_directories(tilesim_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tilesim_test_main PUBLIC TILESIM_SHARED="${PROJECT_SOURCE_DIR}/../shared")

# One program for each folder. Cases tagged [shared] need the data folder beside the checkout.
function(tilesim_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE tilesim_test_main ${ARGN})
  add_test(NAME ${folder} COMMAND test_${folder} "~[shared]")
endfunction()

function(tilesim_shared_tests folder)
  add_test(NAME ${folder}.shared COMMAND test_${folder} "[shared]")
  if(NOT EXISTS ${PROJECT_SOURCE_DIR}/../shared/models)
    set_tests_properties(${folder}.shared PROPERTIES DISABLED TRUE)
  endif()
endfunction()

# Lists a test that cannot be built here, so that CTest reports it as not run.
function(tilesim_disabled_tests folder reason)
  message(STATUS "The ${folder} tests are disabled: ${reason}")
  add_test(NAME ${folder} COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(${folder} PROPERTIES DISABLED TRUE)
endfunction()

tilesim_tests(support)
tilesim_tests(sim tilesim_sim)
tilesim_tests(hw_models tilesim_hw_models)
tilesim_tests(models tilesim_workloads)
tilesim_shared_tests(models)
tilesim_tests(workloads tilesim_workloads)

pkg_check_modules(SimGrid QUIET IMPORTED_TARGET simgrid)
if(SimGrid_FOUND)
  tilesim_tests(simgrid tilesim_sim PkgConfig::SimGrid)
else()
  tilesim_disabled_tests(simgrid "pkg-config did not find SimGrid")
endif()

find_path(CUDA_OCCUPANCY_DIR cuda_occupancy.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_OCCUPANCY_DIR)
  tilesim_tests(occupancy tilesim_hw_models)
  target_include_directories(test_occupancy SYSTEM PRIVATE ${CUDA_OCCUPANCY_DIR})
else()
  tilesim_disabled_tests(occupancy "the CUDA Toolkit's cuda_occupancy.h was not found")
endif()
