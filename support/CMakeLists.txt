tilesim_layer(support UNITY USES fmt::fmt Boost::headers
  PRIVATE ICU::uc nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus ${CSV_LIBRARY})

add_executable(tilesim-embed embed/main.cpp)
target_link_libraries(tilesim-embed PRIVATE tilesim_support tilesim_warnings)
