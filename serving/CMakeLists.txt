tilesim_layer(serving UNITY USES tilesim_run PRIVATE nlohmann_json::nlohmann_json)
