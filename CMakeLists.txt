cmake_minimum_required(VERSION 3.22)
project(tilesim VERSION 0.1.0 LANGUAGES CXX)

option(TILESIM_BUILD_TESTS "Build the tests" ON)
option(TILESIM_BUILD_PROBE "Build validate/cuda: the probe where nvcc exists, and its tests" ON)
option(TILESIM_BUILD_PYTHON "Build the Python package where nanobind exists" ON)
option(TILESIM_WERROR "Look for warnings, and treat them as errors" OFF)
set(TILESIM_SANITIZE "" CACHE STRING "address (with undefined behaviour) or thread")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# -O3 takes longer to build, and the engine has no loops for it to vectorise.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The layers go into the library and the Python module too. With hidden symbols, that costs the program nothing.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Installed files go on finding libraries that lie outside the system's folders, as CUDA's and conda's do.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Looking for warnings slows the compiler, so only a developer's build does.
add_library(tilesim_warnings INTERFACE)
if(TILESIM_WERROR)
  target_compile_options(tilesim_warnings INTERFACE
    -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers -Werror)
else()
  target_compile_options(tilesim_warnings INTERFACE -w)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC misreads the inline buffer of Boost's small_vector.
  target_compile_options(tilesim_warnings INTERFACE -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread)
endif()

# The closed forms round up and down all the time, which x86 does in one instruction only from SSE4.1.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-msse4.1>)
endif()
# Nothing reads errno or the floating-point flags, and no result changes.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno> $<$<COMPILE_LANGUAGE:CXX>:-fno-trapping-math>)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Layers.cmake)
include(cmake/Folders.cmake)
include(cmake/Presets.cmake)
foreach(folder sim validate frontend frontend/library)
  add_subdirectory(${folder})
endforeach()

if(TILESIM_BUILD_TESTS)
  find_package(Python3 3.10 QUIET)
  if(NOT Catch2_FOUND)
    message(WARNING "The tests are left out: Catch2 was not found")
    set(TILESIM_BUILD_TESTS OFF)
  endif()
endif()
if(TILESIM_BUILD_TESTS)
  enable_testing()
endif()
if(TILESIM_BUILD_PROBE)
  add_subdirectory(validate/cuda)
endif()
if(TILESIM_BUILD_PYTHON)
  add_subdirectory(frontend/python)
endif()
include(cmake/Install.cmake)
if(TILESIM_BUILD_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

# For ./dev, which builds the probe only where there is one.
if(TARGET tilesim-probe)
  set(TILESIM_HAS_PROBE ON CACHE INTERNAL "")
else()
  set(TILESIM_HAS_PROBE OFF CACHE INTERNAL "")
endif()
