tilesim_layer(support USES fmt::fmt Boost::headers
  PRIVATE ICU::uc nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus ${CSV_LIBRARY})
