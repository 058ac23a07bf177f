tilesim_layer(study UNITY USES tilesim_workloads PRIVATE TBB::tbb ${CSV_LIBRARY})
