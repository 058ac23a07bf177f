tilesim_layer(harness FOLDER harness UNITY USES tilesim_serving)
tilesim_layer(validate UNITY COLD USES tilesim_harness PRIVATE TBB::tbb Eigen3::Eigen)
target_include_directories(tilesim_validate SYSTEM PRIVATE ${CERES_HEADERS})

# The joint fit is for those who change the model, so only a build with tests has it.
if(TILESIM_BUILD_TESTS)
  tilesim_layer(joint FOLDER joint UNITY USES tilesim_validate PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json TBB::tbb)
  add_executable(tilesim-fit joint/main.cpp)
  target_link_libraries(tilesim-fit PRIVATE tilesim_joint tilesim_warnings CLI11::CLI11)
  target_compile_definitions(tilesim-fit PRIVATE TILESIM_SOURCE="${PROJECT_SOURCE_DIR}")
  set_target_properties(tilesim-fit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
