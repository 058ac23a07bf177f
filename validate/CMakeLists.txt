# The joint fit is for those who change the model, so only a build with tests has it.
if(TILESIM_BUILD_TESTS)
  file(GLOB sources CONFIGURE_DEPENDS joint/*.cpp)
  add_executable(tilesim-fit ${sources})
  target_link_libraries(tilesim-fit PRIVATE tilesim_core tilesim_warnings)
  target_compile_definitions(tilesim-fit PRIVATE TILESIM_SOURCE="${PROJECT_SOURCE_DIR}")
  set_target_properties(tilesim-fit PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
