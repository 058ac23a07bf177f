tilesim_layer(study UNITY USES tilesim_harness PRIVATE TBB::tbb tomlplusplus::tomlplusplus)
