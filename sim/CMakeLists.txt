# Only the worker links SimGrid, so everything else builds and runs on one device without it.
if(SimGrid_FOUND)
  add_executable(tilesim-network network/worker/main.cpp network/worker/jobs.cpp)
  target_include_directories(tilesim-network PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(tilesim-network PRIVATE PkgConfig::SimGrid tilesim_warnings)
  # Its time goes to SimGrid's own code.
  target_compile_options(tilesim-network PRIVATE $<$<CONFIG:Release>:-Og>)
  set_target_properties(tilesim-network PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD ON)
  # Whatever links the simulator may start it.
  add_dependencies(tilesim_core tilesim-network)
  add_dependencies(tilesim_frontend tilesim-network)
else()
  message(STATUS "pkg-config did not find SimGrid: tilesim will simulate single devices only")
endif()
