tilesim_layer(support USES fmt::fmt Boost::headers PRIVATE tomlplusplus::tomlplusplus ${CSV_LIBRARY})
