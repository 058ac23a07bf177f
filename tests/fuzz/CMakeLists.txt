option(TILESIM_FUZZ "Build the libFuzzer program, which needs Clang; tests/fuzz/run.sh sets the other flags" OFF)

add_library(tilesim_fuzz_targets OBJECT targets.cpp)
target_link_libraries(tilesim_fuzz_targets PUBLIC tilesim_core tilesim_warnings)
target_include_directories(tilesim_fuzz_targets PRIVATE ..)

add_executable(fuzz_replay replay.cpp)
target_link_libraries(fuzz_replay PRIVATE tilesim_fuzz_targets tilesim_core)
add_test(NAME fuzz.cases COMMAND fuzz_replay ${CMAKE_CURRENT_SOURCE_DIR}/cases)

if(TILESIM_FUZZ)
  add_executable(fuzz fuzz.cpp)
  target_link_libraries(fuzz PRIVATE tilesim_fuzz_targets tilesim_core)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
