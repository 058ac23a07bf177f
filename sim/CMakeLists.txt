tilesim_layer(sim UNITY USES tilesim_support Threads::Threads)

# Only the worker links SimGrid, so everything else builds and runs on one device without it.
if(SimGrid_FOUND)
  add_executable(tilesim-network network/worker/main.cpp network/worker/jobs.cpp)
  target_link_libraries(tilesim-network PRIVATE PkgConfig::SimGrid tilesim_warnings)
  set_target_properties(tilesim-network PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  # Whatever links this layer may start the worker.
  add_library(tilesim_needs_worker INTERFACE)
  add_dependencies(tilesim_needs_worker tilesim-network)
  target_link_libraries(tilesim_sim INTERFACE tilesim_needs_worker)
else()
  message(STATUS "pkg-config did not find SimGrid: tilesim will simulate single devices only")
endif()
