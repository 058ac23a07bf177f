tilesim_layer(hw_models USES tilesim_sim)
tilesim_embed(hw_models architecture_catalog architecture architectures)
tilesim_embed(hw_models device_catalog device devices)
tilesim_embed(hw_models profile_catalog profile profiles)
