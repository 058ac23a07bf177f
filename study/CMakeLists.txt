tilesim_layer(study USES tilesim_workloads)
