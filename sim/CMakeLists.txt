tilesim_layer(sim USES tilesim_support)
