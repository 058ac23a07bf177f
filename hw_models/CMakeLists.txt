tilesim_layer(devices FOLDER devices UNITY USES tilesim_sim)
tilesim_embed(devices architecture_catalog architecture devices/architectures)
tilesim_embed(devices device_catalog device devices/presets)
tilesim_embed(devices profile_catalog profile devices/profiles)
tilesim_embed(devices fitted_profile_catalog "fitted profile" devices/fitted)
tilesim_embed(devices system_catalog system devices/systems)

tilesim_layer(kernel FOLDER kernel UNITY USES tilesim_devices)
tilesim_layer(machine FOLDER machine UNITY USES tilesim_kernel)
